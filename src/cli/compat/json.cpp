#include <cmath>
#include <nlohmann/json.hpp>

#include "base/version.h"
#include "cli/compat/tables.h"

namespace rackgauge::compat {
namespace {

using Json = nlohmann::ordered_json;

double rounded(double value) { return std::round(value * 1e6) / 1e6; }

Json results_of(const Format& format, const Row& row) {
  Json results = {{"MsgSize", row.size}, {"n_iterations", row.iterations}};
  if (row.table != Table::kLatency && row.table != Table::kTimedLatency) {
    const double unit = static_cast<double>(row.size) / format.unit.bytes;
    results["BW_peak"] = rounded(row.peak_ops_per_s * unit);
    results["BW_average"] = rounded(row.ops_per_s * unit);
    results["MsgRate"] = rounded(row.ops_per_s / 1e6);
  }
  if (row.table == Table::kTimedLatency) {
    results["t_avg"] = rounded(row.mean);
    results["tps_average"] = rounded(row.ops_per_s);
  } else if (row.table != Table::kBandwidth && row.table != Table::kSequentialUntimed) {
    results.update({{"t_min", rounded(row.min)},
                    {"t_max", rounded(row.max)},
                    {"t_typical", rounded(row.median)},
                    {"t_avg", rounded(row.mean)},
                    {"t_stdev", rounded(row.deviation)},
                    {"percentile_99", rounded(row.p99)},
                    {"percentile_99.9", rounded(row.p99_9)}});
  }
  return results;
}

// Scripts take every line that has one of the names in `results`, so the rows give their values by position.
Json values_of(const Json& results) {
  Json values = Json::array();
  for (const Json& value : results) values.push_back(value);
  return values;
}

}  // namespace

std::string json_text(const Format& format, const LinkFacts& link, std::span<const Row> rows, std::string_view status) {
  std::string test = format.title;
  std::ranges::replace(test, ' ', '_');
  Json info = {{"test", test}, {"Number_of_qps", format.queues}, {"simulated", link.simulated}};
  const std::map<std::string, std::string> their_names = {{"device", "Device"},
                                                          {"mtu_bytes", "Mtu"},
                                                          {"link_layer", "Link_type"},
                                                          {"gid_index", "GID_index"},
                                                          {"inline_bytes", "Max_inline_data"},
                                                          {"outstanding_reads", "Outstand_reads"}};
  for (const auto& [name, value] : link.entries) {
    info[their_names.contains(name) ? their_names.at(name) : name] =
        std::visit([](const auto& held) { return Json(held); }, value);
  }
  Json document = {{"test_info", info}, {"results", rows.empty() ? Json() : results_of(format, rows.back())}};
  for (const Row& row : rows.size() > 1 ? rows : rows.first(0))
    document["rows"].push_back(values_of(results_of(format, row)));
  document["status"] = status;
  document["rackgauge"] = kVersionText;
  return document.dump(0, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace rackgauge::compat
