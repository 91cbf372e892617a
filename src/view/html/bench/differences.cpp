// The figures that overlaid runs have in common, side by side. Only `compare` judges a difference.
#include "result/compare.h"
#include "view/html/bench/shown_run.h"

namespace rackgauge::html {
namespace {

struct MatchedFigure {
  std::string load;  // Figures are matched by this and their name.
  std::string_view name;
  double value;
  std::string text;
};

class FigureList {
 public:
  explicit FigureList(const ShownRun& run) : run_(run) {
    for (const Curve& curve : run->curves) add_curve(curve);
    for (const ShownStep* step : run.by_rate()) {
      if (!(*step)->is_typical || step->unfinished) continue;
      const std::string load =
          joined({message_size_text(step->size()), step->target() ? rate_text(step->target()) + " ops/s" : "unpaced"});
      add_bandwidth(load, "bandwidth", step->bandwidth());
      add_times(load, *step);
    }
  }

  std::vector<MatchedFigure> figures;

 private:
  void add_bandwidth(const std::string& load, std::string_view name, std::optional<double> value) {
    if (value) figures.push_back({load, name, *value, run_.bandwidth_text(*value)});
  }

  void add_times(const std::string& load, const ShownStep& step) {
    for (const auto& [name, value] : {std::pair("p50", step->response().p50),
                                      {"p99", step->response().p99},
                                      {"quiet p50", step.quiet_times().p50},
                                      {"quiet p99", step.quiet_times().p99}}) {
      if (value) figures.push_back({load, name, *value, time_text(value)});
    }
  }

  void add_curve(const Curve& curve) {
    const std::string size = message_size_text(curve.size);
    if (curve.peak) add_bandwidth(size, "peak", curve.peak->bytes_per_s);
    if (curve.knee) add_bandwidth(size, "knee", curve.knee->bytes_per_s);
    if (curve.slo && curve.slo->limit)
      add_bandwidth(joined({size, curve.slo->limit->text()}), "highest rate", curve.slo->marker.bytes_per_s);
    // Two automatic sweeps choose different rates, but at the lightest of them the rate hardly matters.
    if (!run_->plan.sweep || !run_->plan.searches()) return;
    for (const ShownStep* step : run_.by_rate()) {
      if (step->size() == curve.size && step->target() && (*step)->is_typical)
        return add_times(joined({size, "lightest load"}), *step);
    }
  }

  const ShownRun& run_;
};

}  // namespace

Html differences(const ShownRun& base, const ShownRun& other) {
  std::map<std::pair<std::string, std::string_view>, MatchedFigure> before;
  for (const MatchedFigure& figure : FigureList(base).figures) before.try_emplace({figure.load, figure.name}, figure);
  Table table({"Load", "Figure", '>' + base.name, '>' + other.name, ">Change"});
  for (const MatchedFigure& after : FigureList(other).figures) {
    const auto found = before.find({after.load, after.name});
    if (found == before.end()) continue;
    const MatchedFigure& old = found->second;
    table.add({after.load, after.name, old.text, after.text,
               old.value > 0 ? compare::format_change(after.value / old.value - 1) : ""});
  }
  Html all = table.html();
  if (all.empty()) return note(fmt::format("{} and {} have no size and rate in common.", base.name, other.name));
  return all += note("A change may be only noise. 'rackgauge compare' tells the two apart.");
}

}  // namespace rackgauge::html
