// The members of a step, and of its counters and tail.
#include "result/bench/step.h"

#include "base/units.h"
#include "stats/hdr_encoding.h"

namespace rackgauge {
namespace {

// A step is disturbed if it was stalled for more than this share of its window.
constexpr double kDisturbingStalls = 0.1;
// TCP takes 0.6 s to get past two losses of one packet. Without any loss, it was more likely a host that paused.
constexpr Nanos kOutageWithLoss = kSecond;
constexpr Nanos kOutage = 2 * kSecond;
// Where the CPUs are the limit, the two ends take turns at worst, and each then works for about half of the time.
constexpr double kMostWorkWithTimeToSpare = 0.45;
constexpr double kClearShortfall = 0.1;
constexpr double kQueueThatCoversStalls = 4;
// A second cause of the tail is named if it has this share.
constexpr double kWorthAMention = 0.25;

template <typename Found, typename Value>
Found entry_named(const Dictionary<Value>& entries, std::string_view name) {
  for (const auto& [key, value] : entries) {
    if (key == name) return value;
  }
  return {};
}

// A clause to follow the link's share; empty if its parts are not known.
std::string describe_link_parts(const Tail& tail) {
  const LinkParts parts = tail.link_parts.value_or(LinkParts());
  const double sum = parts.sender_stack + parts.wire + parts.receiver_wait;
  if (!(sum > 0)) return {};
  return fmt::format(", {:.0f}% of it in the sender's stack, {:.0f}% on the wire and {:.0f}% waiting for the receiver",
                     100 * parts.sender_stack / sum, 100 * parts.wire / sum, 100 * parts.receiver_wait / sum);
}

std::string describe_cause(Cause cause, const Tail& tail) {
  if (cause == Cause::kLoad) return "more was offered than the link can carry";
  const auto longest = std::ranges::find(tail.stalls, cause, &TailStall::cause);
  const bool is_listed = longest != tail.stalls.end();
  const std::string when =
      is_listed ? fmt::format(" (longest {}{}, at {})", cause == Cause::kLink ? "time without a reply " : "",
                              format_time(longest->length), format_time(longest->start))
                : "";
  if (cause == Cause::kLink) {
    return (tail.shares.server ? "the time was spent on the link"
                               : "the time was spent on the link or at the server, which cannot be observed") +
           when + describe_link_parts(tail);
  }
  return fmt::format("the {}'s worker was {}{}", name_of(kCauses, cause),
                     is_listed && longest->kind ? name_of(kStallKinds, *longest->kind) : "not running", when);
}

// For a sentence that does not name the link's share, whose own words would say this.
std::string server_caveat(const Tail& tail) { return tail.shares.server ? "" : "; the server cannot be observed"; }

// Whether the first culprit says more than the largest cause does.
bool is_led_by_culprit(const Tail& tail) {
  if (tail.culprits.empty()) return false;
  const Culprit& first = tail.culprits.front();
  const Cause cause = tail.shares.largest();
  if (cause != Cause::kClient && cause != Cause::kServer) return false;
  double unnamed = tail.shares[cause];
  for (const Culprit& culprit : tail.culprits) unnamed -= cause_of(culprit.end) == cause ? culprit.share : 0;
  if (first.share < unnamed) return false;
  return first.share >= tail.shares[cause] / 2 || (first.share >= kWorthAMention && cause_of(first.end) == cause);
}

std::string describe_culprits(std::span<const Culprit> culprits) {
  const Culprit& first = culprits.front();
  std::string text = fmt::format("{:.0f}% of the tail is because {}", 100 * first.share, describe_culprit(first));
  const bool has_second = culprits.size() > 1 && culprits[1].share >= kWorthAMention;
  const std::string second = has_second ? fmt::format("; another {:.0f}% is because {}", 100 * culprits[1].share,
                                                      describe_culprit(culprits[1]))
                                        : "";
  if (has_second && culprit_remedy(culprits[1]) == culprit_remedy(first) && first.kind != CulpritKind::kProcess)
    return fmt::format("{}{}; {}", text, second, culprit_remedy(first));
  return fmt::format("{}; {}{}", text, culprit_remedy(first), second);
}

}  // namespace

std::optional<double> CounterSample::count(std::string_view name) const {
  return entry_named<std::optional<double>>(counts, name);
}

std::optional<double> CounterSample::value(const CounterInfo& counter) const {
  return entry_named<std::optional<double>>(counter.is_metric() ? metrics : counts, counter.name);
}

std::optional<double> CounterTotals::value_per_op(const CounterInfo& counter) const {
  return counter.is_metric() ? std::nullopt : entry_named<std::optional<double>>(per_op, counter.name);
}

std::string_view CounterTotals::reason(const CounterInfo& counter) const {
  return entry_named<std::string_view>(reasons, counter.name);
}

Cause TailShares::largest(std::optional<Cause> except) const {
  Cause best = except == Cause::kClient ? Cause::kServer : Cause::kClient;
  for (const auto& [name, cause] : kCauses) {
    if (cause != except && (*this)[cause] > (*this)[best]) best = cause;
  }
  return best;
}

std::string describe_tail(const Tail& tail) {
  if (is_led_by_culprit(tail)) return describe_culprits(tail.culprits) + server_caveat(tail);
  const TailShares& shares = tail.shares;
  const Cause first = shares.largest();
  std::string text = fmt::format("{:.0f}% of the tail is because {}", 100 * shares[first], describe_cause(first, tail));
  bool names_link = first == Cause::kLink;
  if (!tail.culprits.empty() && tail.culprits.front().share >= kWorthAMention) {
    const Culprit& culprit = tail.culprits.front();
    text += fmt::format("; {} {:.0f}% is because {}", cause_of(culprit.end) == first ? "within that," : "another",
                        100 * culprit.share, describe_culprit(culprit));
  } else if (const Cause second = shares.largest(first); shares[second] >= kWorthAMention) {
    text += fmt::format("; another {:.0f}% is because {}", 100 * shares[second], describe_cause(second, tail));
    names_link |= second == Cause::kLink;
  }
  if (!names_link) text += server_caveat(tail);
  if (first == Cause::kLink && tail.gap_floor > 0)
    text +=
        fmt::format("; gaps of under {} were too many to keep, and count as link time", format_time(tail.gap_floor));
  return text;
}

std::optional<Percentiles> Percentiles::of(const Distribution& times) {
  const std::optional<Summary> summary = summarise(times);
  if (!summary) return std::nullopt;
  return std::apply([](auto... figures) { return Percentiles{figures...}; }, *summary);
}

std::string JsonText<StoredHistogram>::save(const StoredHistogram& histogram) { return encode_hdr(histogram); }

StoredHistogram JsonText<StoredHistogram>::load(std::string_view text) {
  return {decode_hdr(text).value_or(Distribution())};
}

void StepResult::update_rates() {
  target_ops_per_s = request.rate ? std::optional(*request.rate * threads) : std::nullopt;
  ops_per_s = static_cast<double>(ops) / to_seconds(window);
  bytes_per_s = ops_per_s * static_cast<double>(request.size);
}

void StepResult::set_health(const EndHealth& client, const EndHealth& server) {
  health = {client, server};
  loss = !client.loss || (server.loss && server.loss->share > client.loss->share) ? server.loss : client.loss;
  if (lost_packets()) flags.push_back(Flag::kLossy);
  if (client.starved + server.starved > 0) flags.push_back(Flag::kBusyHost);
  if (client.throttled + server.throttled > 0) flags.push_back(Flag::kThrottled);
}

void StepResult::set_datagram_counts(const DatagramCounts& counts) {
  lost_ops = counts.lost;
  reordered_ops = counts.reordered;
  duplicate_ops = counts.duplicates;
  late_ops = counts.late;
  receiver_dropped_ops = counts.receiver_drops;
  blackout_ns = counts.blackout;
  ended_in_outage = counts.ends_in_outage;
}

double StepResult::blackout_share() const {
  if (blackout_ns.value_or(0) == 0 || window <= 0) return 0;
  return std::min(static_cast<double>(*blackout_ns) / static_cast<double>(window) / std::max(threads, 1U), 1.0);
}

void StepResult::set_flag(Flag flag, bool is_set) {
  std::erase(flags, flag);
  if (is_set) flags.insert(std::ranges::upper_bound(flags, flag), flag);
}

const StepHistograms& StepResult::latencies() const {
  static const StepHistograms kNoSamples;
  return histograms ? *histograms : kNoSamples;
}

std::optional<double> StepResult::response_at(const Statistic& statistic) const {
  const auto stored = response().all();
  for (size_t index = 0; index < stored.size(); ++index) {
    if (stored[index] && kStatisticNames[index] == statistic.name()) return stored[index];
  }
  if (latencies().response.empty()) return std::nullopt;
  return std::min(statistic.of(latencies().response), response().max.value_or(HUGE_VAL));
}

bool StepResult::has(Flag flag) const { return std::ranges::find(flags, flag) != flags.end(); }

bool StepResult::had_outage() const {
  if (ended_in_outage || blackout_share() * to_seconds(window) >= to_seconds(kOutageWithLoss)) return true;
  return std::max(stall_times().longest, stall_times().in_warmup) >=
         (lost_packets() || blackout_ns > 0 ? kOutageWithLoss : kOutage);
}

// The stalls of a link that loses packets are its retransmission timeouts, and so part of its capacity.
bool StepResult::was_disturbed() const {
  return has(Flag::kBusyHost) || has(Flag::kThrottled) ||
         (to_seconds(stall_times().total) > kDisturbingStalls * to_seconds(window) && !lost_packets());
}

bool StepResult::was_limited_by_link() const {
  if (!health || (is_paced() && shortfall < kClearShortfall) || has(Flag::kThrottled)) return false;
  if (to_seconds(stall_times().total) > kDisturbingStalls * to_seconds(window)) return false;
  const auto& [client, server] = *health;
  const bool had_time = std::max(client.working, server.working).value_or(1) <= kMostWorkWithTimeToSpare;
  if (!has(Flag::kBusyHost)) return had_time;
  // Stalls that left the link idle would put the unstalled rate up by their share at least. The line is drawn halfway.
  if (unstalled_ops_per_s)
    return *unstalled_ops_per_s <= ops_per_s * (1 + std::max(client.starved, server.starved) / 2);
  return had_time && service().p50 >= kQueueThatCoversStalls * static_cast<double>(host_delay.value_or(kNever));
}

double StepResult::peak_ops_per_s() const {
  double peak = ops_per_s;
  for (const IntervalResult& interval : intervals) {
    peak = std::max(
        peak, static_cast<double>(interval.ops - std::min(interval.ops, most_in_flight)) / to_seconds(interval.length));
  }
  return peak;
}

std::string describe_shortfall(const StepResult& step) {
  if (!step.is_paced() || !if_known(step.ops_per_s)) return "less was carried than was offered";
  return fmt::format("{} ops/s were offered and {} carried, {:.1f}% short",
                     format_rate(step.offered_rate * std::max(step.threads, 1U)), format_rate(step.ops_per_s),
                     100 * step.shortfall);
}

std::string describe_doubt(const PacketLoss& loss) {
  if (loss.at_receiver > 0) {
    return fmt::format(
        "{:.0f} of {:.0f} datagrams crossed the link, but came too late or found the receiver's buffer full",
        loss.at_receiver, loss.sent);
  }
  return fmt::format(
      "{:.0f} retries in {:.0f} packets may have been caused by loss, or only by Soft-RoCE's timer, which a higher "
      "--ack-timeout makes rarer",
      loss.doubtful, loss.sent);
}

std::string describe_stalls(const StepResult& step) {
  const Stalls stalls = step.stall_times();
  if (stalls.in_warmup > stalls.total)
    return fmt::format("nothing completed for {} of the warm-up", format_time(stalls.in_warmup));
  return fmt::format("nothing completed{} for {} of {}", step.threads > 1 ? " on one connection" : "",
                     format_time(stalls.total), step.window > 0 ? format_time(step.window) : "the window");
}

std::string flag_names(const StepResult& step) {
  std::string names;
  for (const Flag flag : step.flags) names.append(names.empty() ? "" : " ").append(name_of(kFlags, flag));
  return names;
}

}  // namespace rackgauge
