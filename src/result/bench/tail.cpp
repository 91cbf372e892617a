#include "result/bench/tail.h"

#include <algorithm>

#include "base/units.h"

namespace rackgauge {
namespace {

// A second cause is named if it has this share of the tail.
constexpr double kWorthAMention = 0.25;

std::string describe_cause(Cause cause, const Tail& tail) {
  if (cause == Cause::kLoad) return "more was offered than the link can carry";
  const auto longest = std::ranges::find(tail.stalls, cause, &TailStall::cause);
  const bool is_listed = longest != tail.stalls.end();
  const std::string when = is_listed ? fmt::format(" (longest {}{}, at {})", cause == Cause::kLink ? "silence " : "",
                                                   format_time(longest->length), format_time(longest->start))
                                     : "";
  if (cause == Cause::kLink) {
    return (tail.shares.server ? "the time went between the two ends"
                               : "the time went in the link or at the server, which cannot be observed") +
           when;
  }
  return fmt::format("the {}'s worker was {}{}", name_of(kCauses, cause),
                     is_listed && longest->kind ? name_of(kStallKinds, *longest->kind) : "not running", when);
}

}  // namespace

Cause TailShares::largest(std::optional<Cause> except) const {
  Cause best = except == Cause::kClient ? Cause::kServer : Cause::kClient;
  for (const auto& [name, cause] : kCauses) {
    if (cause != except && (*this)[cause] > (*this)[best]) best = cause;
  }
  return best;
}

std::string describe_tail(const Tail& tail) {
  const TailShares& shares = tail.shares;
  const Cause first = shares.largest();
  std::string text = fmt::format("{:.0f}% of the tail: {}", 100 * shares[first], describe_cause(first, tail));
  if (const Cause second = shares.largest(first); shares[second] >= kWorthAMention)
    text += fmt::format("; {:.0f}%: {}", 100 * shares[second], describe_cause(second, tail));
  if (!shares.server && first != Cause::kLink && shares[Cause::kLink] < kWorthAMention)
    text += "; the server cannot be observed";
  if (first == Cause::kLink && tail.gap_floor > 0)
    text += fmt::format("; gaps of under {} were too many to keep, and count as that", format_time(tail.gap_floor));
  return text;
}

}  // namespace rackgauge
