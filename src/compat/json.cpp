#include <algorithm>
#include <cmath>

#include "base/json/codec.h"
#include "compat/result.h"

namespace rackgauge::compat {
namespace {

using Figure = std::variant<uint64_t, double>;

struct PerftestJson {
  Dictionary<std::variant<uint64_t, std::string, bool>> test_info;
  Dictionary<Figure> results;
  // Scripts take every line that has one of the names in `results`, so these give their values by position.
  std::vector<std::vector<Figure>> rows;
  Status status = Status::kOk;
  std::string version;
  RACKGAUGE_FIELDS(test_info, or_null(results), if_set(rows), status, keyed("rackgauge", version))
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
    const double unit = static_cast<double>(row.size) / format.unit.bytes;
    add("BW_peak", row.peak_ops_per_s * unit);
    add("BW_average", row.ops_per_s * unit);
    add("MsgRate", row.ops_per_s / 1e6);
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
  return results;
}

}  // namespace

void write_perftest_json(const Format& format, const DropInResult& result, const Sink& sink) {
  const LinkFacts link = result.link.value_or(LinkFacts());
  std::string test = format.title;
  std::ranges::replace(test, ' ', '_');
  PerftestJson json{.test_info = {{"test", test}, {"Number_of_qps", format.queues}, {"simulated", link.simulated}},
                    .status = result.status,
                    .version = result.version};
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
