#include "bench/explain/server_stats.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "bench/limits.h"

namespace rackgauge {
namespace {

using Json = nlohmann::json;

constexpr size_t kDeepest = 5;

Json or_null(std::optional<double> value) { return value ? Json(*value) : Json(); }

std::optional<double> number_of(const Json& value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<double>());
}

Nanos time_of(const Json& value) {
  constexpr double kFarthest = 2 * limits::kMaxDuration;
  return static_cast<Nanos>(std::clamp(value.get<double>(), -kFarthest, kFarthest));
}

}  // namespace

std::string EndStats::to_text() const {
  Json all = {{"counters", Json::array()}, {"workers", Json::array()}};
  for (const CounterFigure& figure : counters) {
    Json intervals = Json::array();
    for (const std::optional<double> value : figure.intervals) intervals.push_back(or_null(value));
    all["counters"].push_back({{"name", figure.name},
                               {"is_metric", figure.is_metric},
                               {"total", or_null(figure.total)},
                               {"reason", figure.reason},
                               {"intervals", std::move(intervals)}});
  }
  for (const Gaps& worker : gaps) {
    Json spans = Json::array();
    for (const Span& span : worker.spans) spans.push_back({span.start, span.length(), span.off_cpu});
    all["workers"].push_back({{"gaps", std::move(spans)}, {"floor_ns", worker.floor}});
  }
  // In ASCII, since it is sent in pieces.
  return all.dump(-1, ' ', true, Json::error_handler_t::replace);
}

EndStats EndStats::from_text(std::string_view text) try {
  const Json all = nests_deeper_than(kDeepest, text) ? Json() : Json::parse(text);
  EndStats review;
  for (const Json& row : all.at("counters")) {
    CounterFigure& figure = review.counters.emplace_back(
        CounterFigure{terminal_text(row.at("name").get<std::string>()), row.at("is_metric"), number_of(row.at("total")),
                      terminal_text(row.at("reason").get<std::string>())});
    for (const Json& value : row.at("intervals")) figure.intervals.push_back(number_of(value));
  }
  for (const Json& row : all.at("workers")) {
    Gaps& gaps = review.gaps.emplace_back(Gaps{.floor = time_of(row.at("floor_ns"))});
    for (const Json& span : row.at("gaps"))
      gaps.spans.push_back({time_of(span.at(0)), time_of(span.at(0)) + time_of(span.at(1)), span.at(2)});
  }
  return review;
} catch (const Json::exception&) {
  throw Error("the server's counters are malformed", "run the same release of rackgauge at both ends");
}

}  // namespace rackgauge
