// A step as a row of the tools' tables, and the rows as perftest's JSON.

#include "base/json/codec.h"
#include "compat/test.h"

namespace rackgauge::compat {
namespace {

// Time from due is worth a remark when it is this many times the time from the post, and not tiny.
constexpr uint64_t kHiddenWaitFactor = 3;
constexpr uint64_t kNoticeableWait = 20 * kMicrosecond;

using Figure = std::variant<uint64_t, double>;

struct PerftestJson {
  Dictionary<std::variant<uint64_t, std::string, bool>> test_info;
  Dictionary<Figure> results;
  // Scripts take every line that has one of the names in `results`, so these give their values by position.
  std::vector<std::vector<Figure>> rows;
  Status status = Status::kOk;
  std::optional<bool> limits_met;
  std::optional<uint64_t> lost_datagrams;  // In all rows, if there were any.
  std::string version;
  RACKGAUGE_FIELDS(test_info, or_null(results), if_set(rows), status, if_set(limits_met), if_set(lost_datagrams),
                   keyed("rackgauge", version))
};

// Our names of a link's facts, and perftest's.
constexpr auto kPerftestNames = std::to_array<Named<std::string_view>>({{"device", "Device"},
                                                                        {"mtu_bytes", "Mtu"},
                                                                        {"link_layer", "Link_type"},
                                                                        {"gid_index", "GID_index"},
                                                                        {"inline_bytes", "Max_inline_data"},
                                                                        {"outstanding_reads", "Outstand_reads"}});

Dictionary<Figure> figures(const Format& format, const Row& row) {
  Dictionary<Figure> results = {{"MsgSize", row.size}, {"n_iterations", row.iterations}};
  const auto add = [&](const char* name, double value) { results.emplace_back(name, std::round(value * 1e6) / 1e6); };
  if (row.table != Table::kLatency && row.table != Table::kTimedLatency) {
    add("BW_peak", format.unit.of(row.peak_ops_per_s, row.size));
    add("BW_average", format.unit.of(row.ops_per_s, row.size));
    add("MsgRate", row.mpps());
  }
  if (row.table == Table::kTimedLatency) {
    add("t_avg", row.mean);
    add("tps_average", row.ops_per_s);
  } else if (row.table != Table::kBandwidth && row.table != Table::kSequentialUntimed) {
    add("t_min", row.min);
    add("t_max", row.max);
    add("t_typical", row.median);
    add("t_avg", row.mean);
    add("t_stdev", row.deviation);
    add("percentile_99", row.p99);
    add("percentile_99.9", row.p99_9);
  }
  if (row.cpu_util) add("CPU_util", *row.cpu_util);
  return results;
}

// A rate that was missed, or a long wait to be posted.
std::string caveats_of(const StepResult& step, const Row::Convention& convention) {
  std::string text;
  const StepHistograms& times = step.latencies();
  if (step.ops == 0) text += "rackgauge: no operation completed, so the zeros above are not measurements\n";
  if (!step.kept_up()) {
    text += fmt::format("rackgauge: {} ops/s were asked for, but only {} carried\n",
                        format_rate(*step.target_ops_per_s), format_rate(step.ops_per_s));
  }
  if (times.response.empty() || convention.halved) return text;
  for (const double percent : {99.0, 99.9}) {
    const uint64_t from_due = times.response.percentile(percent);
    const uint64_t from_post = times.service.percentile(percent);
    if (from_due <= std::max(kHiddenWaitFactor * from_post, from_post + kNoticeableWait)) continue;
    return text + fmt::format(
                      "rackgauge: at {} ops/s, p{} is {} from when an operation was due; the table shows {}, from when "
                      "it was posted\n",
                      format_rate(*step.target_ops_per_s), percent, format_time(static_cast<Nanos>(from_due)),
                      format_time(static_cast<Nanos>(from_post)));
  }
  return text;
}

}  // namespace

Row Row::of(const StepResult& step, const Convention& convention) {
  Row row{.table = convention.table,
          .size = step.request.size,
          .iterations = step.workers.back().end == RunEnd::kServer ? step.ops / 2 : step.ops,
          .lost = step.lost(),
          .ops_per_s = step.ops_per_s,
          .peak_ops_per_s = convention.has_peak ? step.peak_ops_per_s() : 0,
          .target_ops_per_s = step.target_ops_per_s.value_or(0),
          .caveats = caveats_of(step, convention)};
  const Distribution& times = step.latencies().service;
  if (times.empty()) return row;
  row.min = convention.in_column(times.min());
  row.max = convention.in_column(times.max());
  row.median = convention.in_column(times.percentile(50));
  row.mean = convention.in_column(times.mean());
  row.deviation = convention.in_column(times.standard_deviation());
  row.p99 = convention.in_column(times.percentile(99));
  row.p99_9 = convention.in_column(times.percentile(99.9));
  row.p99_99 = convention.in_column(times.percentile(99.99));
  row.p99_999 = convention.in_column(times.percentile(99.999));
  return row;
}

std::string Row::to_note() const { return to_json(*this); }

Row Row::from_note(std::string_view text) try {
  const auto row = from_peer_json<Row>(text);
  for (const double figure : {row.ops_per_s, row.peak_ops_per_s, row.target_ops_per_s, row.min, row.max, row.median,
                              row.mean, row.deviation, row.p99, row.p99_9, row.p99_99, row.p99_999}) {
    if (!std::isfinite(figure)) throw Error("one is not a number");
  }
  return row;
} catch (const Error& error) {
  throw Error(fmt::format("the client's figures are malformed: {}", error.what()),
              "run the same release of rackgauge at both ends");
}

void DropInResult::add(const DropInPlan& plan, Row row) {
  const auto misses = [](std::optional<double> least, double figure) { return least && !(figure >= *least); };
  missed_bandwidth |= misses(plan.least_bandwidth, plan.format.unit.of(row.ops_per_s, row.size));
  missed_mpps |= misses(plan.least_mpps, row.mpps());
  lost += row.lost;
  if (plan.rows_per_size > 1) rows.clear();
  rows.push_back(std::move(row));
  ++rows_so_far;
}

std::optional<std::string> link_fact(const LinkFacts& link, std::string_view name) {
  for (const auto& [key, value] : link.entries) {
    if (key == name) return std::visit([](const auto& held) { return fmt::to_string(held); }, value);
  }
  return std::nullopt;
}

memory::Location own_memory_in(const LinkFacts& link) {
  return memory::Location::parse(link_fact(link, "memory").value_or("host"));
}

void write_perftest_json(const DropInPlan& plan, const DropInResult& result, const Sink& sink) {
  const Format& format = plan.format;
  const LinkFacts link = result.link.value_or(LinkFacts());
  std::string test = format.title;
  std::ranges::replace(test, ' ', '_');
  PerftestJson json{.test_info = {{"test", test}, {"Number_of_qps", format.queues}, {"simulated", link.simulated}},
                    .status = result.status,
                    .version = result.version};
  if (plan.has_limits()) json.limits_met = result.status == Status::kOk && result.meets_limits(plan);
  if (result.lost > 0) json.lost_datagrams = result.lost;
  const memory::Location own = own_memory_in(link);
  if (own.kind == memory::Kind::kCuda) json.test_info.emplace_back("cuda_device", uint64_t{own.ordinal});
  if (own.kind == memory::Kind::kRocm) json.test_info.emplace_back("Use_ROCm_memory", std::string("ON"));
  for (const auto& [name, value] : link.entries) {
    const auto* const theirs = std::ranges::find(kPerftestNames, name, &Named<std::string_view>::name);
    auto& copy = json.test_info.emplace_back(theirs == kPerftestNames.end() ? name : theirs->value, false).second;
    std::visit([&](const auto& held) { copy = held; }, value);
  }
  for (const Row& row : result.rows) {
    json.results = figures(format, row);
    if (result.rows.size() == 1) break;
    std::vector<Figure>& values = json.rows.emplace_back();
    for (const auto& [name, value] : json.results) values.push_back(value);
  }
  write_json(json, JsonLayout::kIndented, sink);
}

}  // namespace rackgauge::compat
