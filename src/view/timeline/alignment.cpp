#include "view/timeline/alignment.h"

#include <fmt/core.h>

#include <map>

#include "base/safe_text.h"

namespace rackgauge::timeline {
namespace {

// How far from a boot's other inputs a capture may lie, and still be taken for that boot's.
constexpr Nanos kCaptureReach = kMinute;

Nanos distance(Nanos one, Nanos other) { return std::abs(plus(one, -other)); }

// The parts that share a monotonic clock.
struct Boot {
  // Wall less monotonic time. It changes when the wall clock is set, so the nearest moment counts.
  std::optional<Nanos> offset_near(Nanos time, Nanos Part::Moment::*clock) const {
    if (moments.empty()) return std::nullopt;
    const Part::Moment& nearest = *std::ranges::min_element(
        moments, {}, [&](const Part::Moment& moment) { return distance(moment.*clock, time); });
    return plus(nearest.wall, -nearest.monotonic);
  }

  std::vector<size_t> members;
  std::vector<Part::Moment> moments;
  Nanos first = kNever;
};

class Aligner {
 public:
  Aligner(std::span<const Part> parts, std::optional<size_t> companion) : parts_(parts), companion_(companion) {
    result_.placements.resize(parts.size());
    std::map<std::string, size_t> by_id;
    for (size_t index = 0; index < parts.size(); ++index) {
      const Part& part = parts[index];
      if (part.is_empty() || part.clock != Part::kMonotonic) continue;
      const size_t place =
          part.boot_id.empty() ? boots_.size() : by_id.try_emplace(part.boot_id, boots_.size()).first->second;
      Boot& boot = place == boots_.size() ? boots_.emplace_back() : boots_[place];
      boot.members.push_back(index);
      boot.moments.insert(boot.moments.end(), part.moments.begin(), part.moments.end());
      boot.first = std::min(boot.first, part.first);
    }
  }

  Alignment run() && {
    choose_reference();
    for (const Boot& boot : boots_) place_boot(boot);
    for (size_t index = 0; index < parts_.size(); ++index) {
      const Part& part = parts_[index];
      Placement& placement = result_.placements[index];
      if (part.is_empty()) {
        placement.explanation = "it holds nothing to show";
      } else if (part.clock == Part::kWall) {
        placement = by_wall_clock(part.first, 0);
      } else if (part.clock == Part::kUnknownBoot) {
        placement = by_calibration(part);
      } else if (part.clock == Part::kOwn) {
        placement.explanation = part.remark;
      }
      if (part.clock != Part::kOwn && !part.remark.empty()) placement.explanation += "; " + part.remark;
    }
    place_the_rest();
    return std::move(result_);
  }

 private:
  std::string name_of_boot(const Boot& boot) const {
    const Part& part = parts_[boot.members.front()];
    return part.host.empty() ? fmt::format("the host of '{}'", part.file) : terminal_text(part.host);
  }

  void choose_reference() {
    // Wall clocks can be mapped only onto a boot that has read one.
    const auto dated = std::ranges::find_if(boots_, [](const Boot& boot) { return !boot.moments.empty(); });
    const auto wall =
        std::ranges::find_if(parts_, [](const Part& part) { return !part.is_empty() && part.clock == Part::kWall; });
    if (!boots_.empty()) {
      home_ = dated != boots_.end() ? &*dated : &boots_.front();
      result_.reference = home_->members.front();
    } else if (wall != parts_.end()) {
      result_.reference = wall - parts_.begin();
    }
    if (result_.reference) result_.clock = parts_[*result_.reference].clock;
  }

  // For a clock that is `behind` the wall clock.
  Placement by_wall_clock(Nanos first, Nanos behind) const {
    const char* const explanation = "by the wall clock; between hosts, only as exact as their clocks agree";
    if (home_ == nullptr) return {Method::kWallClock, behind, explanation};
    const std::optional<Nanos> offset = home_->offset_near(plus(first, behind), &Part::Moment::wall);
    if (!offset)
      return {Method::kApart, 0, fmt::format("no input from {} has a wall-clock time", name_of_boot(*home_))};
    return {Method::kWallClock, plus(behind, -*offset), explanation};
  }

  void place_boot(const Boot& boot) {
    Placement placement{Method::kApart, 0, "it shares no boot with the trace's clock, and has no wall-clock time"};
    if (&boot == home_) {
      placement = {Method::kMonotonic, 0, fmt::format("on the monotonic clock of {}", name_of_boot(boot))};
    } else if (const std::optional<Nanos> offset = boot.offset_near(boot.first, &Part::Moment::monotonic)) {
      placement = by_wall_clock(boot.first, *offset);
    }
    for (const size_t index : boot.members) result_.placements[index] = placement;
  }

  Placement by_calibration(const Part& capture) const {
    const auto is_its_own = [&](size_t index) {
      if (companion_) return index == *companion_;
      return capture.first <= plus(parts_[index].last, kCaptureReach) &&
             parts_[index].first <= plus(capture.last, kCaptureReach);
    };
    std::vector<const Boot*> found;
    for (const Boot& boot : boots_) {
      if (std::ranges::any_of(boot.members, is_its_own)) found.push_back(&boot);
    }
    if (found.size() != 1) {
      return {Method::kApart, 0,
              fmt::format("a capture does not name its boot, and its uptime fits {}; --captured-with can name one",
                          found.empty() ? "no other input" : "several")};
    }
    const Boot& boot = *found.front();
    const Placement& theirs = result_.placements[boot.members.front()];
    if (theirs.method == Method::kApart) return theirs;
    return {Method::kCalibration, theirs.shift,
            fmt::format("by its clock calibration, {} it was taken on {}{}",
                        companion_ ? "given that" : "assuming from its uptime that", name_of_boot(boot),
                        &boot == home_ ? "" : ", and then by the wall clock")};
  }

  void place_the_rest() {
    Part whole;
    for (size_t index = 0; index < parts_.size(); ++index) {
      const Placement& placement = result_.placements[index];
      if (placement.method != Method::kApart)
        whole.cover(plus(parts_[index].first, placement.shift), plus(parts_[index].last, placement.shift));
    }
    const Nanos gap = whole.is_empty() ? kMillisecond : std::max(plus(whole.last, -whole.first) / 10, kMillisecond);
    for (size_t index = 0; index < parts_.size(); ++index) {
      const Part& part = parts_[index];
      Placement& placement = result_.placements[index];
      if (placement.method != Method::kApart || part.is_empty()) continue;
      if (whole.is_empty()) {
        placement = {Method::kOwnClock, 0, "on its own clock, not aligned with anything: " + placement.explanation};
        result_.reference = index;
      } else {
        placement = {Method::kApart, plus(plus(whole.last, gap), -part.first),
                     "placed apart, after the others: " + placement.explanation};
      }
      whole.cover(plus(part.first, placement.shift), plus(part.last, placement.shift));
    }
    // A trace has no negative times, and an input may be older than the reference's boot.
    if (whole.first >= 0) return;
    for (Placement& placement : result_.placements) placement.shift = plus(placement.shift, -whole.first);
    result_.clock = Part::kOwn;
  }

  std::span<const Part> parts_;
  std::optional<size_t> companion_;
  std::vector<Boot> boots_;
  const Boot* home_ = nullptr;
  Alignment result_;
};

}  // namespace

Alignment align(std::span<const Part> parts, std::optional<size_t> companion) {
  return Aligner(parts, companion).run();
}

}  // namespace rackgauge::timeline
