// Takes the kernels out of a capture's result.
#include "compare/capture/kernels.h"

namespace rackgauge::compare {
namespace {

// Any other problem, including one that a later release adds, may make a duration wrong. The shader clock's are
// covered by RgpSummary::has_guessed_clock(), and unfinished waves by each dispatch's `complete`.
constexpr auto kHarmlessRules = std::to_array<std::string_view>(
    {"zero-clock", "substituted-clock", "implausible-clock", "clock-disagrees", "missing-padding", "wrong-offset",
     "wrong-size", "version", "code-object", "unfinished-waves", "too-many-events"});

void add_dispatch(CaptureSide& side, const RgpEvent& dispatch) {
  const RgpLaunch launch = dispatch.launch.value_or(RgpLaunch());
  CaptureSide::Key key{dispatch.name, is_named_after_stage(dispatch.name) ? launch.pipeline : "", launch.groups};
  if (std::ranges::all_of(key.groups, [](uint32_t count) { return count == 0; })) key.groups.clear();
  Kernel& kernel = side.kernels[std::move(key)];
  if (kernel.dispatches++ == 0) kernel.pipeline = launch.pipeline;
  if (dispatch.complete && dispatch.duration_ns)
    kernel.durations.push_back(std::max(static_cast<double>(*dispatch.duration_ns), 1.0));
  kernel.has_only_a_hash = !launch.pipeline.empty() && dispatch.name.ends_with(launch.pipeline);
  kernel.is_nameless = launch.pipeline.empty() &&
                       (dispatch.name == launch.command || dispatch.name == name_of(kRgpEventKinds, dispatch.kind));
}

void add_capture(CaptureSide& side, const RgpSummary& capture) {
  ++side.captures;
  uint64_t listed_count = 0;
  capture.dispatches.for_each([&](const RgpEvent& dispatch) {
    add_dispatch(side, dispatch);
    ++listed_count;
  });
  side.lacks_dispatches |=
      capture.dispatches_omitted != 0 || capture.find_problem("too-many-events") != nullptr ||
      listed_count < capture.totals.dispatch.count.value_or(0) + capture.totals.draw.count.value_or(0);
  side.has_guessed_clock |= capture.has_guessed_clock();
  for (const RgpProblem& problem : capture.problems) {
    if (std::ranges::count(kHarmlessRules, problem.rule) == 0) side.gaps.insert(problem.rule);
    if (problem.omitted_after != 0) side.gaps.insert("more problems than are listed");
  }
  side.traced_engines.insert(capture.traced_engines());
  side.traced_every_engine &= capture.traced_every_engine();
  if (const std::optional<RgpDevice>& device = capture.device; device && device->pci_id != 0)
    side.device = fmt::format("PCI device {:#06x}", device->pci_id);
  side.shader_hz = capture.clock_of_times().value_or(RgpClockChoice()).hz.value_or(0);
}

}  // namespace

void Kernel::add(const Kernel& more) {
  dispatches += more.dispatches;
  pipeline = more.pipeline;
  durations.insert(durations.end(), more.durations.begin(), more.durations.end());
  is_nameless |= more.is_nameless;
  has_only_a_hash |= more.has_only_a_hash;
}

bool is_of_a_capture(const SavedFile& file) {
  return file.kind() == SavedFile::kCapture || file.kind() == RgpInfoResult::kName;
}

CaptureSide read_capture_side(const SavedFile& file, const ComparePlan& plan) {
  RgpInfoResult info;
  if (file.kind() == SavedFile::kCapture) {
    file.with_bytes([&](std::string_view bytes) { info = plan.summarise(bytes, file.name()); });
  } else {
    info = file.read<RgpInfoResult>();
  }
  CaptureSide side{.name = file.name(), .status = info.status};
  if (info.captures) {
    for (const RgpListedCapture& capture : *info.captures) add_capture(side, capture.summary);
  } else if (info.capture) {
    add_capture(side, *info.capture);
  }
  return side;
}

}  // namespace rackgauge::compare
