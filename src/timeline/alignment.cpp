

#include "base/safe_text.h"
#include "timeline/timeline.h"

namespace rackgauge::timeline {
namespace {

// A capture is taken to be from a boot if its uptime is within this much of one of that boot's inputs.
constexpr Nanos kCaptureMargin = kMinute;

Nanos distance(Nanos one, Nanos other) { return std::abs(saturating_add(one, -other)); }

// The domains that share a monotonic clock.
struct Boot {
  // Wall time minus monotonic time. That changes when the wall clock is set, so the snapshot nearest to `time` is used.
  std::optional<Nanos> offset_near(Nanos time, Nanos ClockDomain::Snapshot::*clock) const {
    if (snapshots.empty()) return std::nullopt;
    const ClockDomain::Snapshot& nearest = *std::ranges::min_element(
        snapshots, {}, [&](const ClockDomain::Snapshot& snapshot) { return distance(snapshot.*clock, time); });
    return saturating_add(nearest.wall, -nearest.monotonic);
  }

  std::vector<size_t> members;
  std::vector<ClockDomain::Snapshot> snapshots;
  Nanos first = kNever;
};

// Makes one boot's monotonic clock the trace's, and gives each domain its shift onto that clock: none within that boot,
// by the wall clock from another, and through its boot for a calibrated capture. Whatever is then still kApart is lined
// up after the others.
class Aligner {
 public:
  Aligner(std::span<const ClockDomain> domains, std::optional<size_t> captured_with)
      : domains_(domains), captured_with_(captured_with) {
    result_.placements.resize(domains.size());
    std::map<std::string, size_t> by_id;
    for (size_t index = 0; index < domains.size(); ++index) {
      const ClockDomain& domain = domains[index];
      if (domain.is_empty() || domain.clock != TimelineClock::kMonotonic) continue;
      const size_t place =
          domain.boot_id.empty() ? boots_.size() : by_id.try_emplace(domain.boot_id, boots_.size()).first->second;
      Boot& boot = place == boots_.size() ? boots_.emplace_back() : boots_[place];
      boot.members.push_back(index);
      boot.snapshots.insert(boot.snapshots.end(), domain.snapshots.begin(), domain.snapshots.end());
      boot.first = std::min(boot.first, domain.first);
    }
  }

  Alignment run() && {
    choose_reference();
    for (const Boot& boot : boots_) place_boot(boot);
    for (size_t index = 0; index < domains_.size(); ++index) {
      const ClockDomain& domain = domains_[index];
      Placement& placement = result_.placements[index];
      if (domain.is_empty()) {
        placement.explanation = "the input holds nothing to show";
      } else if (domain.clock == TimelineClock::kWall) {
        placement = by_wall_clock(domain.first, 0);
      } else if (domain.is_calibrated) {
        placement = by_calibration(domain);
      } else if (domain.clock == TimelineClock::kOwn) {
        placement.explanation = domain.clock_note;
      }
      if (domain.is_calibrated && !domain.clock_note.empty()) placement.explanation += "; " + domain.clock_note;
    }
    place_the_rest();
    return std::move(result_);
  }

 private:
  std::string boot_name(const Boot& boot) const {
    const ClockDomain& domain = domains_[boot.members.front()];
    return domain.host.empty() ? fmt::format("the host of '{}'", domain.file) : terminal_text(domain.host);
  }

  void choose_reference() {
    // A boot with a snapshot is preferred, since other hosts can be aligned with it only by the wall clock.
    const auto dated = std::ranges::find_if(boots_, [](const Boot& boot) { return !boot.snapshots.empty(); });
    const auto wall = std::ranges::find_if(
        domains_, [](const ClockDomain& domain) { return !domain.is_empty() && domain.clock == TimelineClock::kWall; });
    if (!boots_.empty()) {
      reference_boot_ = dated != boots_.end() ? &*dated : &boots_.front();
      result_.reference = reference_boot_->members.front();
    } else if (wall != domains_.end()) {
      result_.reference = wall - domains_.begin();
    }
    if (result_.reference) result_.clock = domains_[*result_.reference].clock;
  }

  // Places a domain that starts at `first`, on a clock that reads `behind` less than the wall clock.
  Placement by_wall_clock(Nanos first, Nanos behind) const {
    const char* const explanation = "by the wall clock; between hosts, only as exact as their clocks agree";
    if (reference_boot_ == nullptr) return {ClockSync::kWallClock, behind, explanation};
    const std::optional<Nanos> offset =
        reference_boot_->offset_near(saturating_add(first, behind), &ClockDomain::Snapshot::wall);
    if (!offset)
      return {ClockSync::kApart, 0, fmt::format("no input from {} has a wall-clock time", boot_name(*reference_boot_))};
    return {ClockSync::kWallClock, saturating_add(behind, -*offset), explanation};
  }

  void place_boot(const Boot& boot) {
    Placement placement{ClockSync::kApart, 0,
                        "the input is from another boot than the trace's clock, and has no wall-clock time"};
    if (&boot == reference_boot_) {
      placement = {ClockSync::kMonotonic, 0, fmt::format("on the monotonic clock of {}", boot_name(boot))};
    } else if (const std::optional<Nanos> offset = boot.offset_near(boot.first, &ClockDomain::Snapshot::monotonic)) {
      placement = by_wall_clock(boot.first, *offset);
    }
    for (const size_t index : boot.members) result_.placements[index] = placement;
  }

  Placement by_calibration(const ClockDomain& capture) const {
    const auto fits = [&](size_t index) {
      if (captured_with_) return index == *captured_with_;
      return capture.first <= saturating_add(domains_[index].last, kCaptureMargin) &&
             domains_[index].first <= saturating_add(capture.last, kCaptureMargin);
    };
    std::vector<const Boot*> found;
    for (const Boot& boot : boots_) {
      if (std::ranges::any_of(boot.members, fits)) found.push_back(&boot);
    }
    if (found.size() != 1) {
      return {ClockSync::kApart, 0,
              fmt::format("a capture does not record its boot, and its uptime fits {}; name an input of the same boot "
                          "with --captured-with",
                          found.empty() ? "no other input" : "several inputs")};
    }
    const Boot& boot = *found.front();
    const Placement& theirs = result_.placements[boot.members.front()];
    if (theirs.method == ClockSync::kApart) return theirs;
    return {ClockSync::kCalibration, theirs.shift,
            fmt::format("by its clock calibration, {} it was taken on {}{}",
                        captured_with_ ? "given that" : "assuming from its uptime that", boot_name(boot),
                        &boot == reference_boot_ ? "" : ", and then by the wall clock")};
  }

  void place_the_rest() {
    ClockDomain whole;
    for (size_t index = 0; index < domains_.size(); ++index) {
      const Placement& placement = result_.placements[index];
      if (placement.method != ClockSync::kApart)
        whole.cover(saturating_add(domains_[index].first, placement.shift),
                    saturating_add(domains_[index].last, placement.shift));
    }
    const Nanos gap =
        whole.is_empty() ? kMillisecond : std::max(saturating_add(whole.last, -whole.first) / 10, kMillisecond);
    for (size_t index = 0; index < domains_.size(); ++index) {
      const ClockDomain& domain = domains_[index];
      Placement& placement = result_.placements[index];
      if (placement.method != ClockSync::kApart || domain.is_empty()) continue;
      if (whole.is_empty()) {
        placement = {ClockSync::kOwnClock, 0, "on its own clock, not aligned with anything: " + placement.explanation};
        result_.reference = index;
      } else {
        placement = {ClockSync::kApart, saturating_add(saturating_add(whole.last, gap), -domain.first),
                     "placed apart, after the others: " + placement.explanation};
      }
      whole.cover(saturating_add(domain.first, placement.shift), saturating_add(domain.last, placement.shift));
    }
    // A trace has no negative times, and an input may be older than the reference's boot.
    if (whole.first >= 0) return;
    for (Placement& placement : result_.placements) placement.shift = saturating_add(placement.shift, -whole.first);
    result_.clock = TimelineClock::kOwn;
  }

  std::span<const ClockDomain> domains_;
  std::optional<size_t> captured_with_;
  std::vector<Boot> boots_;
  const Boot* reference_boot_ = nullptr;
  Alignment result_;
};

}  // namespace

Alignment align(std::span<const ClockDomain> domains, std::optional<size_t> captured_with) {
  return Aligner(domains, captured_with).run();
}

}  // namespace rackgauge::timeline
