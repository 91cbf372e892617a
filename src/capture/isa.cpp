#include "capture/isa.h"

#include "capture/capture_file.h"
#include "capture/problem_rows.h"
#include "rgp/isa/profile.h"

namespace rackgauge::capture {
namespace {

// Hits have been held against hardware counters on these, and cycles against nothing but one wave's start times.
std::vector<std::string> source_only_keys(std::string_view instruction_set) {
  std::vector<std::string> keys = {"latency_cycles", "stall_cycles", "idle_cycles"};
  if (instruction_set != "gfx950" && !instruction_set.starts_with("gfx11") && !instruction_set.starts_with("gfx12"))
    keys.insert(keys.begin(), "hits");
  return keys;
}

RgpIsaKernel kernel_row(rgp::KernelProfile kernel) {
  RgpIsaKernel row{.name = std::move(kernel.name),
                   .dispatches = kernel.dispatches,
                   .waves = kernel.waves,
                   .traced_waves = kernel.traced_waves,
                   .left_out_waves = kernel.left_out_waves,
                   .instruction_set = kernel.instruction_set,
                   .instruction_set_assumed = kernel.instruction_set_assumed,
                   .code_object_assumed = kernel.code_object_assumed};
  if (kernel.traced_waves == 0) return row;
  row.source_only = source_only_keys(kernel.instruction_set);
  uint64_t cycles = 0;
  for (const rgp::InstructionLine& line : kernel.lines) cycles += line.latency_cycles + line.idle_cycles;
  row.cycles = cycles;
  row.lines.reserve(kernel.lines.size());
  for (rgp::InstructionLine& line : kernel.lines) {
    row.lines.push_back(
        {.address = line.address,
         .text = std::move(line.text),
         .hits = line.hits,
         .latency_cycles = line.latency_cycles,
         .stall_cycles = line.stall_cycles,
         .idle_cycles = line.idle_cycles,
         .share = static_cast<double>(line.latency_cycles + line.idle_cycles) /
                  static_cast<double>(std::max<uint64_t>(cycles, 1)),
         .waits_for = line.waits_for == rgp::WaitCause::kNone ? std::nullopt : std::optional(line.waits_for),
         .awaited_address = line.awaited_address,
         .target_address = line.target_address,
         .source = std::move(line.source),
         .code_object = line.code_object,
         .function = std::move(line.function)});
  }
  return row;
}

void add_profile(RgpIsaResult& result, rgp::KernelTable& kernels) {
  rgp::Problems problems;
  uint64_t traced_waves = 0;
  result.left_out_waves = finish_profile(kernels, problems, [&](rgp::KernelProfile kernel) {
    traced_waves += result.kernels.emplace_back(kernel_row(std::move(kernel))).traced_waves;
  });
  result.traced_waves = traced_waves;
  add_walk_problems(result.problems, result.files.front(), problems);
}

}  // namespace

void profile_instructions(const IsaPlan& plan, RgpIsaResult& result, Observer& observer) {
  result.files = plan.files;
  result.top = plan.top;
  const CaptureFile first(plan.files.front());
  const ContentsWithCode code(first.require(), plan.code_objects);
  rgp::LlvmDisassembler llvm;
  rgp::KernelTable kernels(code.contents(), llvm);
  for (const std::string& name : plan.files) {
    std::optional<CaptureFile> other;
    const rgp::Contents& contents = &name == plan.files.data() ? first.contents() : other.emplace(name).require();
    if (plan.files.size() > 1 && contents.container != rgp::Container::kBareStream) {
      throw usage_error(terminal_text(name) + " is a capture, and only bare streams can be named together",
                        "name one capture at a time");
    }
    const rgp::Problems problems =
        analyse(contents, {.kernels = &kernels, .progress = file_progress(observer, name)}).problems;
    add_problems(result.problems, name, problems);
    if (problems.lost_contents()) result.status = Status::kFailed;
  }
  // Cycles do not depend on the clocks.
  std::erase_if(result.problems, [](const RgpProblem& problem) {
    return problem.rule.find("clock") != std::string::npos || problem.rule == rgp::rules::kTimestampFrequency.name;
  });
  add_profile(result, kernels);
  code.check_whole();
  if (result.traced_waves != 0) return;
  if (result.left_out_waves != 0) throw Error("no wave could be followed", result.problems.back().remedy);
  throw Error("the capture has no instruction tokens for any wave",
              "capture again with instruction timing on, and enough waves to reach the traced compute unit");
}

std::optional<RgpIsaResult> profile_bytes(std::string_view bytes, const std::string& name) {
  const rgp::Contents contents = rgp::read_contents(bytes, name);
  if (contents.code_objects.empty()) return std::nullopt;
  rgp::LlvmDisassembler llvm;
  rgp::KernelTable kernels(contents, llvm);
  analyse(contents, {.kernels = &kernels});
  RgpIsaResult result = profile_of(kernels, name);
  return result.traced_waves != 0 || result.left_out_waves != 0 ? std::optional(std::move(result)) : std::nullopt;
}

RgpIsaResult profile_of(rgp::KernelTable& kernels, const std::string& name) {
  RgpIsaResult result{.files = {name}, .top = IsaPlan().top};
  add_profile(result, kernels);
  return result;
}

CheckResult check_disassembler() {
  CheckResult check{"llvm", CheckResult::State::kWarning, "", rgp::LlvmDisassembler::kRemedy};
  try {
    rgp::LlvmDisassembler llvm;
    std::vector<std::string_view> unknown;
    for (const rgp::InstructionSet& set : rgp::kInstructionSets) {
      if (!llvm.knows(set)) unknown.push_back(set.name);
    }
    if (unknown.empty())
      return {check.name, CheckResult::State::kOk,
              fmt::format("libLLVM {} disassembles GPU code for rgp isa", llvm.version())};
    check.detail = fmt::format("this libLLVM is too old for rgp isa on {}", fmt::join(unknown, ", "));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    check.detail = fmt::format("rgp isa cannot work: {}", error.what());
  }
  return check;
}

}  // namespace rackgauge::capture
