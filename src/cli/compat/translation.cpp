#include "cli/compat/translation.h"

#include <fmt/format.h>

#include "bench/limits.h"
#include "cli/bench_plan.h"
#include "cli/common_options.h"
#include "transport/registry.h"

namespace rackgauge::compat {
namespace {

constexpr auto kVerbs = std::to_array<Named<Kind::Verb>>({{"write", Kind::Verb::kWrite},
                                                          {"read", Kind::Verb::kRead},
                                                          {"send", Kind::Verb::kSend},
                                                          {"atomic", Kind::Verb::kAtomic}});
constexpr uint64_t kBandwidthSize = 65536;
constexpr uint64_t kLatencySize = 2;

bool is_transport_option(std::string_view bench_flag) {
  return bench_flag.starts_with("--") && find_transport_option(bench_flag.substr(2)) != nullptr;
}

}  // namespace

std::optional<Kind> Kind::parse(std::string_view name) {
  for (const auto& [word, verb] : kVerbs) {
    for (const bool latency : {false, true}) {
      if (name == fmt::format("{}_{}", word, latency ? "lat" : "bw")) return Kind{std::string(name), verb, latency};
    }
  }
  return std::nullopt;
}

Translation::Translation(std::vector<Flag> flags, CommandLine line, Kind of_kind)
    : kind(std::move(of_kind)), flags_(std::move(flags)), line_(std::move(line)) {}

std::string Translation::spelling(std::string_view flag) const {
  const auto found = std::ranges::find(flags_, flag, &Flag::name);
  return found == flags_.end() ? "" : found->spelling();
}

std::optional<uint64_t> Translation::count(std::string_view flag) const {
  return get(flag, [](std::string_view digits) { return cli::parse_count_within(digits, 1, UINT32_MAX); });
}

std::optional<Nanos> Translation::time(std::string_view flag) const {
  return get(flag, [](std::string_view digits) { return cli::parse_time_within(digits, 0, limits::kMaxDuration); });
}

void Translation::refuse(std::string_view flag, std::string_view why, std::string hint) const {
  throw usage_error(fmt::format("{} {}", spelling(flag), why), std::move(hint));
}

void Translation::refuse_together(std::string_view one, std::string_view other) const {
  if (has(one) && has(other)) refuse(one, "cannot be combined with " + spelling(other), "choose one");
}

void Translation::refuse_without(std::string_view flag, std::string_view needed) const {
  if (has(flag) && !has(needed))
    refuse(flag, "has no effect without " + spelling(needed), "add that, or leave this out");
}

void Translation::pass(const std::string& bench_flag, const std::string& value) {
  if (!in_software_ || !is_transport_option(bench_flag)) bench_.add(bench_flag, value);
}

void Translation::choose_link(std::string_view transport, const std::string& device, const std::string& host,
                              uint16_t usual_port) {
  const Transport* const named = find_transport(device);
  in_software_ = named != nullptr && !named->simulated && named->capabilities.devices != DeviceKind::kAdapter;
  pass("--transport", in_software_ ? device : std::string(transport));
  if (!in_software_ && !device.empty()) pass("--device", device);
  // In brackets, so that nothing in it is taken for a port.
  if (!host.empty()) pass("HOST", '[' + host + ']');
  if (!has("port")) pass("--port", usual_port);
  for (const Flag& flag : flags_) {
    if (flag.use == Flag::Use::kRenamed && has(flag.name)) pass(std::string(flag.bench), *text(flag.name));
  }
}

void Translation::choose_operation(bool fetch_and_add) {
  if (kind.verb == Kind::Verb::kAtomic) return pass("--op", fetch_and_add ? "faa" : "cas");
  if (has("atomic_type")) refuse("atomic_type", "is for the atomic tests");
  if (!kind.latency || !kind.carries_payload_out()) return pass("--op", std::string(name_of(kVerbs, kind.verb)));
  pass("--op", "echo");
  pass("--echo-by", std::string(name_of(kVerbs, kind.verb)));
}

void Translation::choose_sizes(std::optional<uint64_t> highest_power, bool power_is_default) {
  refuse_together("all", "size");
  sizes_are_defaults_ = !has("size") && power_is_default;
  if (!highest_power) {
    const uint64_t usual =
        kind.verb == Kind::Verb::kAtomic ? kAtomicSize : (kind.latency ? kLatencySize : kBandwidthSize);
    return pass("--size", get("size", parse_size).value_or(usual));
  }
  if (kind.verb == Kind::Verb::kAtomic) refuse("all", "does not fit atomics, which act on 8 bytes");
  std::vector<uint64_t> sizes;
  for (uint64_t power = 1; power <= *highest_power; ++power) sizes.push_back(uint64_t{1} << power);
  pass("--size", fmt::format("{}", fmt::join(sizes, ",")));
}

void Translation::choose_inline(std::optional<uint64_t> usual) {
  const std::optional<uint64_t> given = get("inline_size", parse_size);
  if (given.value_or(0) > 0 && !kind.carries_payload_out()) refuse("inline_size", "is for writes and sends");
  if (given || usual) pass("--inline", given ? *given : *usual);
}

void Translation::choose_queues(uint64_t queues, uint64_t depth) {
  if (queues * depth > limits::kMaxDepth) {
    throw usage_error(
        in_dialect(fmt::format("--queues times --depth is over the limit of {} in flight", limits::kMaxDepth)),
        "lower one of them");
  }
  pass("--queues", queues);
  pass("--depth", queues * depth);
}

void Translation::choose_length(const Length& length) {
  length_ = length;
  pass("--warmup", fmt::format("{}ns", length.warmup));
  if (length.iters > 0) return pass("--iters", length.iters);
  pass("--duration", fmt::format("{}ms", length.window / kMillisecond));
}

void Translation::choose_rate(RateUnit unit, uint64_t usual_burst, uint64_t threads) {
  refuse_without("rate_units", "rate_limit");
  refuse_without("burst_size", "rate_limit");
  const std::optional<double> limit = get("rate_limit", parse_rate);
  if (!limit) return;
  const double rate = *limit * unit.factor / static_cast<double>(threads);
  if (rate < 1e-3 || rate > 1e13 || (!unit.counts_bytes && rate > limits::kMaxRate)) {
    refuse("rate_limit", "is out of range", "give a positive rate that a link could carry");
  }
  (unit.counts_bytes ? bytes_per_s_ : ops_per_s_) = rate;
  burst_ = count("burst_size").value_or(usual_burst);
  if (burst_ > Arrival::kMaxBurst)
    refuse("burst_size", "is out of range", fmt::format("use 1 to {}", Arrival::kMaxBurst));
}

std::string Translation::in_dialect(const std::string& text) const {
  std::string translated;
  for (size_t at = 0; at < text.size();) {
    const size_t end = text.compare(at, 2, "--") == 0
                           ? std::min(text.find_first_not_of("abcdefghijklmnopqrstuvwxyz-_", at), text.size())
                           : at + 1;
    const std::string word = text.substr(at, end - at);
    const auto flag = std::ranges::find(flags_, word, &Flag::bench);
    translated += flag == flags_.end() ? word : flag->spelling();
    at = end;
  }
  return translated;
}

Error Translation::in_dialect(const Error& error) const {
  return Error(in_dialect(std::string(error.what())), in_dialect(error.hint()), error.kind());
}

Test Translation::finish(const Topology& topology, Test test) {
  refuse_without("out_json_file", "out_json");
  try {
    test.plan = cli::plan_from(bench_, topology);
  } catch (const Error& error) {
    throw in_dialect(error);
  }
  Plan& plan = test.plan;
  plan.test = kind.name;
  plan.cooldown = length_.cooldown;
  plan.repeats = length_.repeats;
  plan.bytes_per_s = bytes_per_s_;
  if (ops_per_s_) plan.rates = {*ops_per_s_};
  if (burst_ > 1) plan.arrival = {.kind = Arrival::Kind::kBurst, .burst = burst_};
  test.sizes_are_defaults = sizes_are_defaults_;
  test.convention.halved = kind.latency && kind.carries_payload_out();
  if (kind.latency) test.convention.table = plan.iters ? Table::kLatency : Table::kTimedLatency;
  if (has("out_json")) test.json_file = text("out_json_file").value_or("perftest_out.json");

  std::vector<std::string> idle;
  for (const Flag& flag : flags_) {
    if (in_software_ && is_transport_option(flag.bench) && has(flag.name)) idle.push_back(flag.spelling());
  }
  if (!idle.empty()) {
    test.notices.push_back(fmt::format("{} has no adapter, so there is nothing for these to tune: {}",
                                       plan.workload.transport->name, fmt::join(idle, ", ")));
  }
  return test;
}

}  // namespace rackgauge::compat
