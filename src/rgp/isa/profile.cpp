#include "rgp/isa/profile.h"

#include "base/text.h"
#include "base/wait.h"
#include "rgp/isa/source_lines.h"

namespace rackgauge::rgp {
namespace {

constexpr Rule kAssumedCode{"assumed-code-object", Rule::kWarning,
                            "to be sure, give the code object's load address, with --code-object FILE@0xADDRESS"};
constexpr Rule kNoSourceLines{"no-source-lines", Rule::kWarning, ""};

WaitCause cause_of_access(const Line& access) {
  if (access.behaviour.unit == Issued::kLds) return WaitCause::kLds;
  return access.behaviour.unit == Issued::kScalarMemory ? WaitCause::kScalarMemory : WaitCause::kVectorMemory;
}

// What a line that is made to wait does wait for.
std::pair<WaitCause, const Line*> explicit_wait(const Line& line, const LineTally& tally) {
  if (tally.awaited != nullptr) return {cause_of_access(*tally.awaited), tally.awaited};
  return {line.behaviour.unit == Issued::kBarrier ? WaitCause::kBarrier : WaitCause::kNone, nullptr};
}

// `before` is the line above it that leaves a token, or null if it begins its function.
std::pair<WaitCause, const Line*> main_wait(const Line& line, const LineTally& tally, const LineTally* before) {
  const Cycle work = tally.latency - tally.stall;
  constexpr Cycle kQuickEnd = 16;
  if (line.behaviour.role == Role::kEnd && before != nullptr)
    return {tally.latency + tally.idle > kQuickEnd * tally.hits ? WaitCause::kEnd : WaitCause::kNone, nullptr};
  if (tally.idle > tally.latency) {
    if (before == nullptr) return {WaitCause::kLaunch, nullptr};
    // On RDNA1 and RDNA2 a wait issues at once, and its time shows as a gap before the next instruction.
    const auto inherited = explicit_wait(*before->line, *before);
    const bool inherits = line.function->set->generation == Generation::kGfx10 && inherited.first != WaitCause::kNone;
    return inherits ? inherited : std::pair(WaitCause::kOperands, nullptr);
  }
  if (line.behaviour.unit == Issued::kImmediate || line.behaviour.unit == Issued::kBarrier)
    return explicit_wait(line, tally);
  return {tally.stall > work ? WaitCause::kUnit : WaitCause::kNone, nullptr};
}

bool is_padding(const Line& line) { return line.behaviour.role == Role::kBeyond || line.text == "s_nop 0"; }

class ProfileBuilder {
 public:
  explicit ProfileBuilder(Problems& problems) : problems_(problems) {}

  KernelProfile build(const Kernel& kernel) {
    KernelProfile profile{.name = kernel.name.empty() ? "unknown kernel" : kernel.name,
                          .dispatches = kernel.dispatches,
                          .waves = kernel.waves,
                          .traced_waves = kernel.traced_waves};
    for (const auto& [obstacle, left_out] : kernel.left_out) profile.left_out_waves += left_out.waves;
    if (kernel.traced_waves == 0) return profile;

    // The kernel's own function comes first, and then those that it called.
    const CodePlace& entry = std::get<CodePlace>(kernel.entry);
    std::vector<const Function*> functions;
    functions.reserve(kernel.tallies.size());
    for (const auto& [function, tallies] : kernel.tallies) functions.push_back(function);
    std::ranges::sort(functions, {}, [&](const Function* function) {
      const uint64_t first = function->lines.front().address;
      const bool is_own =
          function->image == entry.image && first <= entry.address && entry.address < function->lines.back().address;
      return std::tuple(!is_own, function->image->symbols->object, first);
    });
    profile.instruction_set = functions.front()->set->name;
    profile.instruction_set_assumed = functions.front()->set_is_assumed;
    profile.code_object_assumed = entry.is_assumed;
    for (const Function* function : functions) add_lines(profile.lines, *function, kernel.tallies.at(function));
    return profile;
  }

 private:
  void add_lines(std::vector<InstructionLine>& rows, const Function& function, std::span<const LineTally> tallies) {
    const CodeImage& image = *function.image;
    const SourceLines* const source = source_of(image);
    size_t count = function.lines.size();
    while (count != 0 && tallies[count - 1].hits == 0 && is_padding(function.lines[count - 1])) --count;
    std::optional<LineTally> before;
    for (size_t index = 0; index < count; ++index) {
      const Line& line = function.lines[index];
      const LineTally& tally = tallies[index];
      const auto [cause, awaited] = main_wait(line, tally, before ? &*before : nullptr);
      const FunctionSymbol* const symbol = index == 0 ? image.symbols->function_at(line.address) : nullptr;
      rows.push_back(
          {.code_object = image.rocm_id != 0 ? image.rocm_id : image.symbols->object + 1,
           .address = line.address,
           .text = line.text,
           .function = std::string(symbol != nullptr ? symbol->name : ""),
           .source = source != nullptr ? source->at(line.address) : "",
           .hits = tally.hits,
           .latency_cycles = tally.latency,
           .stall_cycles = tally.stall,
           .idle_cycles = tally.idle,
           .waits_for = cause,
           .awaited_address = awaited != nullptr ? std::optional(awaited->address) : std::nullopt,
           .target_address = line.behaviour.role == Role::kBranch ? std::optional(branch_target(line)) : std::nullopt});
      if (line.behaviour.role != Role::kSilent) before.emplace(tally).line = &line;
    }
  }

  const SourceLines* source_of(const CodeImage& image) {
    const auto [entry, is_new] = sources_.try_emplace(&image);
    try {
      if (is_new) entry->second.emplace(image.elf);
    } catch (const Error& error) {
      if (!std::exchange(has_warned_, true))
        problems_.add(kNoSourceLines, 0, fmt::format("source lines are left out: {}", error.what()), error.hint());
    }
    return entry->second ? &*entry->second : nullptr;
  }

  Problems& problems_;
  std::map<const CodeImage*, std::optional<SourceLines>> sources_;
  bool has_warned_ = false;
};

}  // namespace

void report_left_out(KernelTable& kernels, Problems& problems) {
  kernels.withdraw_false_assumptions();
  const auto report = [&](const LeftOutWaves& counts, const std::string& whose) {
    for (const auto& [obstacle, left_out] : counts) {
      const auto& [rule, pattern] = kObstacles[static_cast<size_t>(obstacle)];
      const std::string cause = obstacle == Obstacle::kNoDisassembler
                                    ? kernels.functions().disassembler_failure()
                                    : fmt::format(fmt::runtime(pattern), left_out.address);
      problems.add(rule, 0, fmt::format("left out {}{}: {}", counted(left_out.waves, "wave"), whose, cause));
    }
  };
  for (const Kernel* kernel : kernels.kernels()) {
    report(kernel->left_out, kernel->name.empty() ? "" : " of " + kernel->name);
    if (kernel->traced_waves == 0 || !std::get<CodePlace>(kernel->entry).is_assumed) continue;
    problems.add(
        kAssumedCode, 0,
        fmt::format("the trace does not name the code of {}, so the only code that fits was taken", kernel->name));
  }
  report(kernels.left_out_without_kernel(), "");
}

uint64_t finish_profile(KernelTable& kernels, Problems& problems, const std::function<void(KernelProfile)>& take) {
  report_left_out(kernels, problems);
  uint64_t left_out_waves = 0;
  ProfileBuilder builder(problems);
  for (const Kernel* kernel : kernels.kernels()) {
    stop_if_interrupted();
    KernelProfile profile = builder.build(*kernel);
    left_out_waves += profile.left_out_waves;
    take(std::move(profile));
  }
  for (const auto& [obstacle, left_out] : kernels.left_out_without_kernel()) left_out_waves += left_out.waves;
  return left_out_waves;
}

}  // namespace rackgauge::rgp
