#include "compat/translation.h"

#include <ranges>

#include "base/address.h"
#include "base/host_option.h"
#include "bench/limits.h"
#include "bench/plan_options.h"
#include "transport/registry.h"

namespace rackgauge::compat {
namespace {

constexpr auto kVerbs = std::to_array<Named<TestKind::Verb>>({{"write", TestKind::Verb::kWrite},
                                                              {"read", TestKind::Verb::kRead},
                                                              {"send", TestKind::Verb::kSend},
                                                              {"atomic", TestKind::Verb::kAtomic}});
constexpr uint64_t kBandwidthSize = 65536;
constexpr uint64_t kLatencySize = 2;
constexpr uint64_t kLargestInlineDatagram = 1024;

bool has_adapter(const Transport& transport) { return transport.capabilities.devices == DeviceKind::kAdapter; }

}  // namespace

std::optional<TestKind> TestKind::parse(std::string_view name) {
  for (const auto& [word, verb] : kVerbs) {
    for (const bool latency : {false, true}) {
      if (name == fmt::format("{}_{}", word, latency ? "lat" : "bw")) return TestKind{std::string(name), verb, latency};
    }
  }
  return std::nullopt;
}

Translation::Translation(std::span<const ToolFlag> flags, const Options& given, std::span<const std::string> words,
                         TestKind test, DropInPlan& target)
    : kind(std::move(test)),
      operands(words),
      plan(target),
      bench(target.bench),
      flags_(flags),
      given_(given),
      // No flag of these tools sets them, so a message has to use words.
      dialect_{{"--op", "the operation"}, {"--transport", "the transport"}, {"--threads", "the number of threads"}} {
  plan.test = kind.name;
  add_plan_options(bench_options_, bench);
  add_transport_options(bench_options_, bench.workload.tuning);
  // Where several flags stand for one option, the first that was given is named, or else the first.
  for (const bool only_given : {false, true}) {
    for (const auto& row : std::views::reverse(flags)) {
      if (!row.bench.empty() && (!only_given || has(row.name))) dialect_[std::string(row.bench)] = row.spelling();
    }
  }
  name_in_messages("--out_json_file", has("out_json_file") ? "out_json_file" : "out_json");
}

void Translation::name_in_messages(const std::string& option, std::string_view name) {
  dialect_[option] = spelling(name);
  set_dialect([names = dialect_](std::string_view ours) {
    const auto theirs = names.find(ours);
    return theirs == names.end() ? std::string(ours) : theirs->second;
  });
}

std::string Translation::spelling(std::string_view name) const {
  const auto row = std::ranges::find(flags_, name, &ToolFlag::name);
  return row == flags_.end() ? "" : row->spelling();
}

std::optional<std::string> Translation::text(std::string_view name) const {
  const Option* const option = given_.find(fmt::format("--{}", name));
  return option == nullptr || option->typed.empty() ? std::nullopt : std::optional(option->typed.front());
}

std::optional<uint64_t> Translation::count(std::string_view name) const {
  return get(name, parsers::count(1, UINT32_MAX).parse);
}

std::optional<Nanos> Translation::time(std::string_view name) const {
  return get(name, parsers::time(0, limits::kMaxDuration).parse);
}

std::optional<std::string> Translation::own_address(std::string_view name) const {
  return get(name, [](std::string_view typed) {
    if (typed.empty()) return std::string();
    HostAndPort own = parsers::host_and_port(0).parse(typed);
    if (own.port) throw usage_error(fmt::format("'{}' has a port", typed), "give the port with " + flag("--port"));
    check_zone(own.host);
    return std::move(own.host);
  });
}

void Translation::refuse(std::string_view name, std::string_view why, std::string hint) const {
  throw usage_error(fmt::format("{} {}", spelling(name), why), std::move(hint));
}

void Translation::refuse_together(std::string_view one, std::string_view other) const {
  if (has(one) && has(other)) refuse(one, "cannot be combined with " + spelling(other), "choose one");
}

void Translation::refuse_without(std::string_view name, std::string_view needed) const {
  if (has(name) && !has(needed))
    refuse(name, "has no effect without " + spelling(needed), "add that flag, or leave this one out");
}

void Translation::leave_unapplied(std::string_view name, std::string_view why) {
  if (has(name)) plan.notices.push_back(unapplied_notice(spelling(name), why));
}

uint64_t Translation::lower(std::string_view name, uint64_t value, uint64_t most, std::string_view why) {
  if (value > most && has(name)) plan.notices.push_back(lowered_notice(spelling(name), most, why));
  return std::min(value, most);
}

void Translation::tune(std::string_view option, std::string_view value) {
  bench_options_.set(fmt::format("--{}", option), value);
}

void Translation::choose_link(std::string_view transport, const std::string& device, const std::string& host,
                              uint16_t usual_port) {
  const Transport* const named = find_transport(device);
  if (named != nullptr && !named->simulated && !has_adapter(*named)) software_ = named;
  bench.workload.transport = find_transport(transport);
  if (!is_in_software()) bench.device = device;
  // Scripts pass an empty host to the end that serves.
  HostAndPort server;
  if (!host.empty()) naming("HOST", [&] { server = parsers::host_and_port(1).parse(host); });
  bench.peer = {.host = server.host};

  for (const ToolFlag& row : flags_) {
    if (!has(row.name)) continue;
    if (row.use == ToolFlag::Use::kRenamed) bench_options_.set(row.bench, text(row.name).value_or(""));
    const Option* const option = bench_options_.find(row.bench);
    // A server also keeps to its own --timeout, between steps.
    if (option != nullptr && option->scope == Scope::kBothEnds && row.bench != "--timeout")
      plan.shared_options.emplace(row.bench);
  }
  merge_port(bench.peer.port, server.port, "HOST");
  bench.peer.port = bench.peer.port.value_or(usual_port);
}

void Translation::choose_operation(bool fetch_and_add) {
  const bool is_atomic = kind.verb == TestKind::Verb::kAtomic;
  if (!is_atomic && has("atomic_type")) refuse("atomic_type", "is for the atomic tests");
  const std::string_view verb = name_of(kVerbs, kind.verb);
  plan.convention.halved = kind.latency && kind.carries_payload_out();
  if (plan.convention.halved) tune("echo-by", verb);
  const std::string_view op = is_atomic ? (fetch_and_add ? "faa" : "cas") : verb;
  bench.workload.op = plan.convention.halved ? Op::kEcho : find_named(kOps, op).value;
}

void Translation::choose_sizes(std::optional<uint64_t> highest_power, bool power_is_default) {
  refuse_together("all", "size");
  plan.sizes_are_defaults = !has("size") && power_is_default;
  const bool is_atomic = kind.verb == TestKind::Verb::kAtomic;
  if (!highest_power) {
    bench.sizes = {
        get("size", parse_size).value_or(is_atomic ? kAtomicSize : (kind.latency ? kLatencySize : kBandwidthSize))};
    return;
  }
  if (is_atomic) refuse("all", "does not fit atomics, which act on 8 bytes");
  for (uint64_t power = 1; power <= *highest_power; ++power) bench.sizes.push_back(uint64_t{1} << power);
}

void Translation::choose_inline(std::optional<uint64_t> usual) {
  std::optional<uint64_t> bytes = get("inline_size", parse_size);
  if (bytes.value_or(0) > 0 && !kind.carries_payload_out()) {
    leave_unapplied("inline_size", "reads and atomics send no payload");
    bytes = 0;
  }
  if (bytes && bench.workload.tuning.text("link-mode") == "ud")
    bytes = lower("inline_size", *bytes, kLargestInlineDatagram, "the most that perftest inlines in a datagram");
  if (bytes || usual) tune("inline", bytes ? *bytes : *usual);
}

uint64_t Translation::send_depth(std::string_view name, uint64_t usual) {
  const std::optional<uint64_t> given = count(name);
  if (kind.latency) return lower(name, given.value_or(1), 1, "since a latency test has one message in flight");
  // No more could be in flight anyway, but an adapter may refuse to make so deep a queue.
  return given ? std::min(*given, count("iters").value_or(*given)) : usual;
}

void Translation::choose_queues(uint64_t queues, uint64_t depth, std::optional<uint64_t> moderation) {
  refuse_if(queues * depth > limits::kMaxDepth,
            fmt::format("--queues times --depth is over the limit of {} in flight", limits::kMaxDepth),
            "lower one of them");
  bench.workload.depth = queues * depth;
  tune("queues", queues);
  // The tools lower it to the depth too, so a latency test takes any value.
  if (moderation)
    tune("signal-every", lower(has("cq-mod") ? "cq-mod" : "cq_mod", *moderation, depth, "the depth of a send queue"));
}

void Translation::finish() {
  if (kind.latency) plan.convention.table = bench.iters ? Table::kLatency : Table::kTimedLatency;
  complete(bench);
  if (is_in_software()) move_to_software();
}

void translate(Translation& line, Tool tool) {
  line.refuse_without("out_json_file", "out_json");
  tool == Tool::kPerftest ? translate_perftest(line) : translate_urma(line, tool);
  line.finish();
}

TransportOptions keep_options(const TransportOptions& options,
                              const std::function<bool(const TransportOption&)>& keep) {
  TransportOptions kept;
  for (const auto& [name, value] : options.values()) {
    if (keep(*find_transport_option(name))) kept.set(name, value);
  }
  return kept;
}

}  // namespace rackgauge::compat
