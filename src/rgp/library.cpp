// The public reader and writer.
#include "rgp/analysis.h"
#include "rgp/builder.h"
#include "rgp/isa/profile.h"

namespace rackgauge::rgp {

struct Reader::State {
  explicit State(const std::filesystem::path& name)
      : path(std::filesystem::absolute(name)),
        file(name),
        contents(read_contents(file, name.native())),
        analysis(analyse(contents, {})) {}

  std::filesystem::path path;
  InputFile file;
  Contents contents;
  Analysis analysis;
};

Reader::Reader(const std::filesystem::path& path) : state_(std::make_shared<State>(path)) {}

const std::vector<Problem>& Reader::problems() const { return state_->analysis.problems.list(); }

std::vector<ChunkView> Reader::chunks() const {
  const bool holds_header = state_->contents.container == Container::kChunked;
  std::vector<ChunkView> views;
  for (const Chunk& chunk : state_->contents.chunks) {
    views.push_back({std::string(chunk.name), chunk.offset, span_of(chunk.header),
                     span_of(slice(chunk.bytes, holds_header ? chunk.header.size() : 0))});
  }
  return views;
}

std::vector<StreamView> Reader::streams() const {
  std::vector<StreamView> views;
  for (const Stream& stream : state_->contents.streams) {
    const StreamTally& tally = state_->analysis.streams[views.size()];
    views.push_back({stream.shader_engine, tally.waves, tally.last_cycle, span_of(stream.tokens)});
  }
  return views;
}

ClockReading Reader::shader_clock() const {
  return read_clock(state_->contents, ClockKind::kShader, state_->analysis.recovered_hz);
}

ClockReading Reader::memory_clock() const { return read_clock(state_->contents, ClockKind::kMemory, std::nullopt); }

std::vector<Dispatch> Reader::dispatches() const {
  std::vector<Dispatch> dispatches;
  const auto collect = [&](const Trace& trace) {
    for (const Activity& activity : trace.activities) {
      if (!runs_waves(activity.id.kind)) continue;
      dispatches.push_back({activity.label(), activity.start, activity.duration(), activity.waves});
    }
  };
  analyse(state_->contents, {.keep_every_event = true, .on_trace = collect});
  state_->file.check_whole();
  return dispatches;
}

InstructionProfile Reader::instructions(std::span<const CodeObjectView> code_objects) const {
  Contents with_code = state_->contents;
  for (const auto& [elf, load_address, rocm_id] : code_objects)
    add_code_object(with_code, view_of(elf), load_address, rocm_id);
  LlvmDisassembler llvm;
  KernelTable kernels(with_code, llvm);
  Problems problems = analyse(state_->contents, {.kernels = &kernels}).problems;
  InstructionProfile profile;
  profile.left_out_waves =
      finish_profile(kernels, problems, [&](KernelProfile kernel) { profile.kernels.push_back(std::move(kernel)); });
  profile.problems = problems.list();
  state_->file.check_whole();
  return profile;
}

struct Writer::State {
  Builder builder;
  std::filesystem::path source;
};

Writer::Writer() : state_(std::make_unique<State>()) {}

Writer::Writer(const Reader& capture)
    : state_(std::make_unique<State>(State{Builder(capture.state_->contents), capture.state_->path})) {}

Writer::Writer(Writer&&) noexcept = default;
Writer& Writer::operator=(Writer&&) noexcept = default;
Writer::~Writer() = default;

void Writer::add_stream(unsigned shader_engine, std::span<const std::byte> tokens) {
  state_->builder.add_stream(shader_engine, view_of(tokens));
}

void Writer::add_code_object(std::span<const std::byte> elf, uint64_t load_address) {
  state_->builder.add_code_object(view_of(elf), load_address);
}

ClockChoices Writer::write(const std::filesystem::path& path, ClockHints shader, ClockHints memory) const {
  const OutputFile output(path, FileKind::capture());
  if (!state_->source.empty() && output.is_same_as(state_->source)) {
    throw usage_error("a capture is never written over the one that it was read from", "name another file");
  }
  const Repair written = state_->builder.finish(shader, memory);
  write_interruptibly(output, written.bytes);
  return written.clocks.value_or(ClockChoices());
}

}  // namespace rackgauge::rgp
