// A sweep's curve, drawn in characters.
#include "base/units.h"
#include "view/bench_words.h"
#include "view/text/print.h"

namespace rackgauge {
namespace bench_chart {
namespace {

constexpr int kWidth = 69;
constexpr int kTickEvery = 17;
constexpr int kTopRow = 12;
constexpr int kAboveRow = kTopRow + 1;  // Holds whatever is beyond the scale.
constexpr int kMargin = 10;
// The whole p99 of a noisy host may stretch the scale this far beyond the quiet lines.
constexpr double kRoomForMarks = 10;
// And a line of the p99 this far beyond the medians.
constexpr double kRoomForTail = 100;

constexpr char kMedianMark = 'o';
constexpr char kQuietTailMark = '*';
constexpr char kTailMark = '+';
constexpr char kOverloadMark = '^';
constexpr char kKneeMark = 'K';
constexpr char kLineMark = '.';
constexpr char kKneeLine = '|';
constexpr char kIntervalMark = '=';

struct ChartPoint {
  double x;
  double y;
  bool kept_up;  // Or fell short only through a host's stalls.
  bool is_knee;
};

struct Series {
  char mark;
  std::string_view name;
  bool is_joined;
  std::vector<ChartPoint> points;  // In the order of the offered rate.
};

// The vertical axis: where a value lies, in rows from the bottom, and what stands beside each row.
struct Scale {
  std::function<double(double)> row_of;
  std::array<std::string, kAboveRow + 1> labels;
};

// The median's series comes first.
std::vector<Series> series_of(const BenchResult& run, const Curve& curve) {
  std::vector<size_t> steps;
  const OverloadTest is_overload(run);
  size_t quiet_steps = 0;
  for (size_t index = curve.first_step; index < curve.first_step + curve.step_count; ++index) {
    const StepResult& step = run.steps[index];
    // An unpaced step's times leave out the wait to be posted, so they do not belong on the same curve.
    if (!step.is_paced() || !if_known(step.ops_per_s) || step.request.size != curve.size) continue;
    steps.push_back(index);
    if (step.quiet && step.quiet->response_ns.p50) ++quiet_steps;
  }
  steps = in_order_of_rate(run, std::move(steps));
  const bool has_quiet = quiet_steps >= 2;

  std::vector<Series> all;
  const auto add = [&](Series series, const std::function<std::optional<double>(const StepResult&)>& value_of) {
    for (const size_t index : steps) {
      const StepResult& step = run.steps[index];
      const std::optional<double> value = value_of(step);
      if (!value) continue;
      series.points.push_back({run.plan.bw_only ? *step.target_ops_per_s : step.ops_per_s,
                               run.plan.bw_only ? *value : std::max(*value, 1.0), !is_overload(step),
                               all.empty() && index == curve.knee_step()});
    }
    all.push_back(std::move(series));
  };
  // An overload may have no quiet time, since no backlog is ever worked off. It has a mark of its own.
  const auto quiet = [](const StepResult& step) {
    return step.quiet ? step.quiet->response_ns : step.kept_up() ? Percentiles() : step.response();
  };
  if (run.plan.bw_only) {
    add({kMedianMark, "step", true}, [](const StepResult& step) { return step.ops_per_s; });
    return all;
  }
  if (has_quiet) {
    add({kMedianMark, "quiet p50", true}, [&](const StepResult& step) { return quiet(step).p50; });
    add({kQuietTailMark, "quiet p99", true}, [&](const StepResult& step) { return quiet(step).p99; });
  } else {
    add({kMedianMark, "p50", true}, [](const StepResult& step) { return step.response().p50; });
  }
  add({kTailMark, has_quiet ? "whole p99" : "p99", !has_quiet},
      [](const StepResult& step) { return step.response().p99; });
  return all;
}

// 1, 2, 5, 10, 20 and so on, for rung 0, 1, 2, 3, 4.
double ladder(int rung) { return std::array{1, 2, 5}.at(rung % 3) * std::pow(10, std::floor(rung / 3.0)); }

// Fits the steps that kept up, if any did, so that an overload does not flatten the curve. It spans at least a decade,
// so that noise does not look like a trend.
Scale log_time_scale(const std::vector<Series>& all) {
  const bool any_kept_up = std::ranges::any_of(all.front().points, &ChartPoint::kept_up);
  double lowest = HUGE_VAL;
  double highest_line = 1;
  double highest_mark = 1;
  for (const Series& series : all) {
    double& highest = series.is_joined ? highest_line : highest_mark;
    for (const ChartPoint& point : series.points) {
      lowest = std::min(lowest, point.y);
      if (point.kept_up || !any_kept_up) highest = std::max(highest, point.y);
    }
  }
  double highest_median = 1;
  for (const ChartPoint& point : all.front().points) {
    if (point.kept_up || !any_kept_up) highest_median = std::max(highest_median, point.y);
  }
  highest_line = std::min(highest_line, kRoomForTail * highest_median);
  int bottom = 0;
  while (ladder(bottom + 1) <= lowest) ++bottom;
  int top = bottom + 3;
  while (ladder(top) < std::clamp(highest_mark, highest_line, kRoomForMarks * highest_line)) ++top;

  Scale scale{[floor = ladder(bottom), span = std::log(ladder(top) / ladder(bottom))](double time) {
    return std::log(time / floor) / span * kTopRow;
  }};
  for (int rung = bottom; rung <= top; ++rung) {
    if (rung % 3 == 0 || top - bottom <= kTopRow / 2)
      scale.labels.at(std::lround(scale.row_of(ladder(rung)))) = format_time(ladder(rung));
  }
  return scale;
}

Scale linear_rate_scale(const std::vector<ChartPoint>& points) {
  const double per_row = std::max(std::ranges::max(points, {}, &ChartPoint::y).y, 1e-9) / kTopRow;
  Scale scale{[=](double rate) { return rate / per_row; }};
  for (int row = 0; row <= kTopRow; row += kTopRow / 4) scale.labels.at(row) = format_rate(row * per_row) + "/s";
  return scale;
}

class Canvas {
 public:
  Canvas(Scale scale, double right_edge) : scale_(std::move(scale)), right_edge_(right_edge) {
    scale_.labels.back() = "higher";
    for (int column = 0; column < kWidth; column += kTickEvery) axis_[column] = '\'';
  }

  // The line ends at the first overload that is beyond the scale, and joins none to the left of `most_kept_up`.
  // Overloads all carry about the same, so more would only scribble.
  void draw_line(const std::vector<ChartPoint>& points, double most_kept_up) {
    const ChartPoint* last = nullptr;
    for (size_t index = 0; index < points.size(); ++index) {
      const ChartPoint& point = points[index];
      const bool is_above = !point.kept_up && row_of(point) == kAboveRow;
      if (is_above && std::ranges::any_of(std::span(points).subspan(index), &ChartPoint::kept_up)) continue;
      if (last != nullptr && (point.kept_up || point.x >= std::max(last->x, most_kept_up))) join(*last, point);
      if (is_above) return;
      last = &point;
    }
  }

  void draw_marks(const Series& series) {
    for (const ChartPoint& point : series.points) {
      const int row = row_of(point);
      const bool is_overload = !point.kept_up && (row == kAboveRow || series.mark != kTailMark);
      put(row, column_of(point.x), is_overload ? kOverloadMark : series.mark);
    }
  }

  void draw_knee(const ChartPoint& knee) {
    const int column = column_of(knee.x);
    for (int row = 0; row <= kTopRow; ++row) {
      if (rows_[row][column] == ' ') put(row, column, kKneeLine);
    }
    put(row_of(knee), column, kKneeMark);
  }

  void draw_interval(double low, double high) {
    for (int column = column_of(low); column <= column_of(high); ++column) axis_[column] = kIntervalMark;
  }

  std::string text(Style style) const {
    std::string text;
    const bool uses_above_row = rows_.back().find_first_not_of(' ') != std::string::npos;
    for (int row = uses_above_row ? kAboveRow : kTopRow; row >= 0; --row)
      text += fmt::format("{:>{}} |{}\n", scale_.labels.at(row), kMargin, styled(rows_[row], style));
    return text + fmt::format("{:>{}} +{}\n", "", kMargin, styled(axis_, style));
  }

  std::string tick_labels(const std::function<std::string(double)>& label) const {
    std::string line = std::string(kMargin + 2, ' ') + '0';
    for (int column = kTickEvery; column < kWidth; column += kTickEvery) {
      const std::string text = label(right_edge_ * column / (kWidth - 1));
      line.resize(kMargin + 2 + column - std::min<size_t>(text.size() / 2, kTickEvery), ' ');
      line += text;
    }
    return line + '\n';
  }

 private:
  static std::string styled(std::string_view row, Style style) {
    std::string text;
    for (const char& mark : row.substr(0, row.find_last_not_of(' ') + 1)) {
      const std::string_view letter(&mark, 1);
      if (mark == kKneeMark || mark == kKneeLine || mark == kIntervalMark) {
        text += style.good(letter);
      } else if (mark == kOverloadMark) {
        text += style.caution(letter);
      } else {
        text += mark == kMedianMark || mark == kQuietTailMark ? style.accent(letter) : std::string(letter);
      }
    }
    return text;
  }

  int column_of(double x) const { return std::lround(std::clamp(x / right_edge_, 0.0, 1.0) * (kWidth - 1)); }
  double height_of(const ChartPoint& point) const { return std::clamp<double>(scale_.row_of(point.y), 0, kAboveRow); }
  int row_of(const ChartPoint& point) const { return std::lround(height_of(point)); }
  void put(int row, int column, char mark) { rows_[row][column] = mark; }

  void join(const ChartPoint& from, const ChartPoint& to) {
    const int across = column_of(to.x) - column_of(from.x);
    const int cells = std::max(std::abs(across), std::abs(row_of(to) - row_of(from)));
    for (int cell = 1; cell < cells; ++cell) {
      const double along = static_cast<double>(cell) / cells;
      const int row = std::lround(std::lerp(height_of(from), height_of(to), along));
      if (row <= kTopRow) put(row, column_of(from.x) + std::lround(along * across), kLineMark);
    }
  }

  Scale scale_;
  double right_edge_;
  std::vector<std::string> rows_{kAboveRow + 1, std::string(kWidth, ' ')};
  std::string axis_ = std::string(kWidth, '-');
};

std::string draw(const BenchResult& run, const Curve& curve, Style style) {
  const std::vector<Series> all = series_of(run, curve);
  const std::vector<ChartPoint>& medians = all.front().points;
  if (medians.size() < 2) return {};
  double right_edge = 0;
  double most_kept_up = 0;
  for (const Series& series : all) {
    for (const ChartPoint& point : series.points) {
      right_edge = std::max(right_edge, point.x);
      if (point.kept_up) most_kept_up = std::max(most_kept_up, point.x);
    }
  }
  if (right_edge <= 0) return {};

  Canvas canvas(run.plan.bw_only ? linear_rate_scale(medians) : log_time_scale(all), right_edge);
  std::string legend;
  for (const Series& series : all) {
    if (series.is_joined) canvas.draw_line(series.points, most_kept_up);
    legend += fmt::format("   {} {}", series.mark, series.name);
  }
  std::for_each(all.rbegin(), all.rend(), [&](const Series& series) { canvas.draw_marks(series); });
  if (!std::ranges::all_of(medians, &ChartPoint::kept_up)) legend += fmt::format("   {} saturated", kOverloadMark);
  if (const std::optional<CurveMarker>& knee = curve.knee) {
    // A knee without quiet figures stands at its whole median.
    const auto on_line = std::ranges::find_if(medians, &ChartPoint::is_knee);
    const double median = std::max(knee->response_ns.value_or(Percentiles()).p50.value_or(1), 1.0);
    canvas.draw_knee(on_line != medians.end() ? *on_line : ChartPoint{knee->ops_per_s.value_or(0), median});
    legend += fmt::format("   {} knee", kKneeMark);
    if (knee->ops_per_s_low && knee->ops_per_s_high) {
      canvas.draw_interval(*knee->ops_per_s_low, *knee->ops_per_s_high);
      legend += fmt::format("   {} its interval", kIntervalMark);
    }
  }

  const std::string_view title =
      run.plan.bw_only ? "Achieved rate against offered bandwidth" : "Response time against achieved bandwidth";
  return fmt::format("{}\n{:{}}{}\n{}{}{}", style.bold(fmt::format("{}, {}", title, format_size(curve.size))), "",
                     kMargin - 1, legend, canvas.text(style), canvas.tick_labels([&](double rate) {
                       return bandwidth_words(run, rate * static_cast<double>(curve.size));
                     }),
                     canvas.tick_labels([](double rate) { return format_rate(rate) + "/s"; }));
}

}  // namespace
}  // namespace bench_chart

std::string draw_chart(const BenchResult& run, const Curve& curve, Style style) {
  return bench_chart::draw(run, curve, style);
}

}  // namespace rackgauge
