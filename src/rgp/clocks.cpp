#include "rgp/clocks.h"

#include <cmath>

#include "rgp/limits.h"

namespace rackgauge::rgp {
namespace {

constexpr double kCounterStep = 8;
constexpr uint64_t kLeastSpanTicks = 64;
constexpr double kTolerance = 0.05;
// Newer versions of Mesa write Van Gogh's clocks, and older ones 1 GHz.
constexpr uint64_t kVanGoghShaderHz = 1'300'000'000;
constexpr uint64_t kVanGoghMemoryHz = 687'000'000;

bool is_plausible(double hz) { return hz >= limits::kMinClockHz && hz <= limits::kMaxClockHz; }

// Mesa never substitutes the peak clock, so one of its usual values beside a peak of zero is a substitute.
ClockOrigin classify_clock(const ClockField& field, ClockKind kind) {
  if (field.hz == 0) return ClockOrigin::kMissing;
  const bool is_a_guess =
      field.hz == kAssumedHz || field.hz == (kind == ClockKind::kShader ? kVanGoghShaderHz : kVanGoghMemoryHz);
  return is_a_guess && field.peak_hz == 0 ? ClockOrigin::kSubstituted : ClockOrigin::kReported;
}

void report_clock(const Contents& contents, const Rule& rule, const ClockField& field, std::string message,
                  RepairAdvice repair, Problems& problems) {
  // `repair` cannot change a compressed chunk.
  if (contents.device && contents.device->compressed) {
    return problems.add(rule, field.offset, std::move(message),
                        "capture again: the clocks are in a compressed chunk, which cannot be repaired");
  }
  problems.add(rule, field.offset, std::move(message), std::move(repair));
}

RepairAdvice ask_for_clock(ClockKind kind) {
  RepairAdvice repair;
  (kind == ClockKind::kShader ? repair.shader_clock : repair.memory_clock) = kUnknownHz;
  return repair;
}

RepairAdvice offer_clock(uint64_t hz) { return {.shader_clock = clock_argument(hz)}; }

void report_substitute(const Contents& contents, ClockKind kind, std::optional<uint64_t> recovered_hz,
                       Problems& problems) {
  const ClockField field = clock_field(contents, kind);
  std::string message = fmt::format("the {} clock of {} is a placeholder, which the driver writes when it reads zero",
                                    name_of(kClockKinds, kind), format_hz(field.hz));
  if (recovered_hz) message += fmt::format("; the trace ran at {}", format_hz(*recovered_hz));
  report_clock(contents, rules::kSubstitutedClock, field, message,
               recovered_hz ? offer_clock(*recovered_hz) : ask_for_clock(kind), problems);
}

}  // namespace

ClockRecovery::ClockRecovery(const Contents& contents)
    : ticks_per_s_(contents.device && is_plausible(contents.device->timestamp_clock.hz)
                       ? contents.device->timestamp_clock.hz
                       : kUsualTicksPerS) {}

std::optional<double> ClockRecovery::segment_hz(const Segment& segment) const {
  if (segment.anchors.empty()) return std::nullopt;
  const uint64_t ticks = segment.anchors.back().ticks - segment.anchors.front().ticks;
  if (ticks < kLeastSpanTicks) return std::nullopt;
  const double hz =
      static_cast<double>(segment.anchors.back().cycle - segment.anchors.front().cycle) * ticks_per_s_ / ticks;
  return is_plausible(hz) ? std::optional(hz) : std::nullopt;
}

void ClockRecovery::add(const Segment& segment) {
  if (!segment_hz(segment)) return;
  cycles_ += segment.anchors.back().cycle - segment.anchors.front().cycle;
  ticks_ += segment.anchors.back().ticks - segment.anchors.front().ticks;
  ++spans_;
}

std::optional<uint64_t> ClockRecovery::hz() const {
  return spans_ == 0 ? std::nullopt : std::optional<uint64_t>(std::llround(cycles_ / ticks_ * ticks_per_s_));
}

double ClockRecovery::uncertainty() const { return kCounterStep * spans_ / ticks_; }

ClockField clock_field(const Contents& contents, ClockKind kind) {
  if (!contents.device) return {};
  return kind == ClockKind::kShader ? contents.device->shader_clock : contents.device->memory_clock;
}

ClockReading read_clock(const Contents& contents, ClockKind kind, std::optional<uint64_t> recovered_hz) {
  const ClockField field = clock_field(contents, kind);
  return {field.hz == 0 ? std::nullopt : std::optional(field.hz), classify_clock(field, kind),
          kind == ClockKind::kShader ? recovered_hz : std::nullopt};
}

ClockChoice choose_clock(const Contents& contents, ClockKind kind, std::optional<uint64_t> recovered_hz,
                         const ClockHints& hints) {
  const ClockField field = clock_field(contents, kind);
  if (hints.given_hz != 0) return {hints.given_hz, ClockSource::kGiven};
  if (classify_clock(field, kind) == ClockOrigin::kReported) return {field.hz, ClockSource::kCapture};
  if (kind == ClockKind::kShader && recovered_hz) return {*recovered_hz, ClockSource::kRecovered};
  if (is_plausible(field.peak_hz)) return {field.peak_hz, ClockSource::kDevice};
  if (hints.device_hz != 0) return {hints.device_hz, ClockSource::kDevice};
  // Our guess would be no better than Mesa's, so a substituted clock is kept.
  return {field.hz != 0 ? field.hz : kAssumedHz, ClockSource::kAssumed};
}

void check_clock_fields(Contents& contents) {
  if (!contents.device) return;
  for (const auto& [name, kind] : kClockKinds) {
    const ClockField field = clock_field(contents, kind);
    if (field.hz == 0)
      report_clock(contents, rules::kZeroClock, field, fmt::format("the {} clock is zero", name), {},
                   contents.problems);
    if (field.hz != 0 && !is_plausible(field.hz))
      report_clock(contents, rules::kImplausibleClock, field,
                   fmt::format("the {} clock is given as {} Hz", name, field.hz), ask_for_clock(kind),
                   contents.problems);
  }
  if (const ClockField& counter = contents.device->timestamp_clock; !is_plausible(counter.hz)) {
    contents.problems.add(rules::kTimestampFrequency, counter.offset,
                          fmt::format("the GPU's timestamp counter cannot run at {} Hz, so {} is assumed", counter.hz,
                                      format_hz(kUsualTicksPerS)));
  }
}

void check_recovered_clock(const Contents& contents, const ClockRecovery& recovery, Problems& problems) {
  for (const auto& [name, kind] : kClockKinds) {
    const ClockField field = clock_field(contents, kind);
    const auto [hz, origin, recovered_hz] = read_clock(contents, kind, recovery.hz());
    // A substitute may be right, as on the GPU that it was taken from, and no repair could then change it.
    const bool is_right = recovered_hz && format_hz(*recovered_hz) == format_hz(field.hz);
    if (origin == ClockOrigin::kSubstituted && !is_right) report_substitute(contents, kind, recovered_hz, problems);
    if (origin != ClockOrigin::kReported || !recovered_hz) continue;
    if (std::abs(static_cast<double>(*hz) / *recovered_hz - 1) <= kTolerance + recovery.uncertainty()) continue;
    report_clock(contents, rules::kClockDisagrees, field,
                 fmt::format("the shader clock is reported as {}, but the trace ran at {}", format_hz(*hz),
                             format_hz(*recovered_hz)),
                 offer_clock(*recovered_hz), problems);
  }
}

std::string format_hz(uint64_t hz) { return fmt::format("{:.0f} MHz", static_cast<double>(hz) / 1e6); }

std::string clock_argument(uint64_t hz) {
  constexpr uint64_t kRoundedFrom = 100'000'000;
  return hz < kRoundedFrom ? std::to_string(hz) : fmt::format("{:.0f}MHz", static_cast<double>(hz) / 1e6);
}

std::string describe(const ClockChoice& choice) {
  constexpr auto kReasons = std::to_array<Named<ClockSource>>({{"as given", ClockSource::kGiven},
                                                               {"recovered from the trace", ClockSource::kRecovered},
                                                               {"the device's peak", ClockSource::kDevice},
                                                               {"assumed", ClockSource::kAssumed},
                                                               {"as reported", ClockSource::kCapture}});
  return fmt::format("{}, {}", format_hz(choice.hz), name_of(kReasons, choice.source));
}

Nanos to_nanos(double nanoseconds) {
  constexpr double kFarthest = 0x1p59;  // 18 years.
  return std::llround(std::clamp(nanoseconds, -kFarthest, kFarthest));
}

TimeBase::TimeBase(const Contents& contents, uint64_t gpu_ticks_per_s)
    : ns_per_tick_(static_cast<double>(kSecond) / gpu_ticks_per_s),
      ns_per_cpu_tick_(contents.host && contents.host->ticks_per_s != 0
                           ? static_cast<double>(kSecond) / contents.host->ticks_per_s
                           : 1) {
  const auto usable = std::ranges::find_if(
      contents.calibrations, [](const Calibration& pair) { return pair.cpu_ticks != 0 && pair.gpu_ticks != 0; });
  if (usable != contents.calibrations.end()) calibration_ = *usable;
}

Nanos TimeBase::from_gpu_ticks(uint64_t ticks) const {
  const Calibration pair = calibration_.value_or(Calibration());
  return to_nanos(pair.cpu_ticks * ns_per_cpu_tick_) +
         to_nanos(static_cast<int64_t>(ticks - pair.gpu_ticks) * ns_per_tick_);
}

std::optional<Nanos> TimeBase::from_cpu_ticks(uint64_t ticks) const {
  return calibration_ ? std::optional(to_nanos(ticks * ns_per_cpu_tick_)) : std::nullopt;
}

TimeMap::TimeMap(std::span<const Anchor> anchors, double ns_per_tick, double outside_hz)
    : outside_ns_per_cycle_(kSecond / outside_hz) {
  points_.reserve(anchors.size());
  for (const Anchor& anchor : anchors) {
    points_.push_back({static_cast<double>(anchor.cycle), (anchor.ticks - anchors.front().ticks) * ns_per_tick});
  }
  if (points_.empty()) points_.push_back({0, 0});
}

Nanos TimeMap::at(double cycle) const {
  const auto after = std::ranges::upper_bound(points_, cycle, {}, &Point::cycle);
  const Point& from = after == points_.begin() ? *after : after[-1];
  const bool inside = after != points_.begin() && after != points_.end();
  const double ns_per_cycle = inside ? (after->ns - from.ns) / (after->cycle - from.cycle) : outside_ns_per_cycle_;
  return origin_ + to_nanos(from.ns + (cycle - from.cycle) * ns_per_cycle);
}

}  // namespace rackgauge::rgp
