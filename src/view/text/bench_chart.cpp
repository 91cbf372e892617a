

#include "base/units.h"
#include "view/text/print.h"

namespace rackgauge {
namespace {

constexpr int kChartWidth = 69;
constexpr int kTickEvery = 17;
constexpr int kRoughHeight = 16;
constexpr int kChartMargin = 10;
constexpr char kMainMark = 'o';
constexpr char kTailMark = '+';
constexpr char kKneeMark = 'K';
constexpr char kKneeLine = ':';

struct ChartPoint {
  double x;
  double y;
  char mark;
};

// The vertical axis: where a value lies, in rows from the bottom, and what stands beside a row.
struct ChartScale {
  int top_row;
  std::function<double(double)> row_of;
  std::function<std::string(int)> label_of;
};

ChartScale log_time_scale(const std::vector<ChartPoint>& points) {
  const auto [lowest, highest] = std::ranges::minmax(points, {}, &ChartPoint::y);
  const double bottom = std::floor(std::log10(lowest.y));
  const int decades = std::max(static_cast<int>(std::ceil(std::log10(highest.y) - bottom)), 1);
  const int rows_per_decade = std::clamp((kRoughHeight + decades - 1) / decades, 2, 8);
  return {.top_row = decades * rows_per_decade,
          .row_of = [=](double time) { return (std::log10(time) - bottom) * rows_per_decade; },
          .label_of =
              [=](int row) {
                const std::div_t decade = std::div(row, rows_per_decade);
                return decade.rem == 0 ? format_time(std::pow(10, bottom + decade.quot)) : "";
              }};
}

ChartScale linear_rate_scale(const std::vector<ChartPoint>& points) {
  const double per_row = std::max(std::ranges::max(points, {}, &ChartPoint::y).y, 1e-9) / kRoughHeight;
  return {.top_row = kRoughHeight,
          .row_of = [=](double rate) { return rate / per_row; },
          .label_of = [=](int row) { return row % 4 == 0 ? format_rate(row * per_row) + "/s" : ""; }};
}

// Later points cover earlier ones.
std::vector<ChartPoint> chart_points(const BenchResult& run, const Curve& curve) {
  const bool timed = !run.plan.bw_only;
  std::vector<ChartPoint> points;
  for (size_t index = curve.first_step; index < curve.first_step + curve.step_count; ++index) {
    const StepResult& step = run.steps[index];
    const Percentiles response = step.response();
    const char mark = index == curve.knee_step() ? kKneeMark : kMainMark;
    // An unpaced step's times leave out the wait for a turn, so they do not belong on the same curve.
    if (!step.target_ops_per_s || !if_known(step.ops_per_s) || step.request.size != curve.size) continue;
    if (!timed) points.push_back({*step.target_ops_per_s, step.ops_per_s, mark});
    if (timed && response.p99) points.push_back({step.ops_per_s, std::max(*response.p99, 1.0), kTailMark});
    if (timed && response.p50) points.push_back({step.ops_per_s, std::max(*response.p50, 1.0), mark});
  }
  std::ranges::stable_sort(
      points, {}, [](const ChartPoint& point) { return std::pair(point.mark == kKneeMark, point.mark == kMainMark); });
  return points;
}

std::string styled_marks(const std::string& row, Style style) {
  std::string text;
  for (const char& mark : std::string_view(row).substr(0, row.find_last_not_of(' ') + 1)) {
    const std::string_view letter(&mark, 1);
    if (mark == kKneeMark || mark == kKneeLine) {
      text += style.good(letter);
    } else {
      text += mark == kMainMark ? style.accent(letter) : std::string(letter);
    }
  }
  return text;
}

std::string tick_labels(const std::function<std::string(double)>& label, double right_edge) {
  std::string line(kChartMargin + 2, ' ');
  line += '0';
  for (int column = kTickEvery; column < kChartWidth; column += kTickEvery) {
    const std::string text = label(right_edge * column / (kChartWidth - 1));
    line.resize(kChartMargin + 2 + column - std::min<size_t>(text.size() / 2, kTickEvery), ' ');
    line += text;
  }
  return line + '\n';
}

}  // namespace

std::string draw_chart(const BenchResult& run, const Curve& curve, Style style) {
  const std::vector<ChartPoint> points = chart_points(run, curve);
  if (std::ranges::count_if(points, [](const ChartPoint& point) { return point.mark != kTailMark; }) < 2) return {};
  const ChartScale scale = run.plan.bw_only ? linear_rate_scale(points) : log_time_scale(points);
  const double right_edge = std::ranges::max(points, {}, &ChartPoint::x).x;
  if (right_edge <= 0) return {};

  std::vector<std::string> rows(scale.top_row + 1, std::string(kChartWidth, ' '));
  for (const ChartPoint& point : points) {
    const auto column = std::lround(point.x / right_edge * (kChartWidth - 1));
    if (point.mark == kKneeMark) {
      for (std::string& row : rows) row[column] = row[column] == ' ' ? kKneeLine : row[column];
    }
    rows[std::lround(scale.row_of(point.y))][column] = point.mark;
  }

  const std::string_view title =
      run.plan.bw_only ? "Achieved rate against offered bandwidth" : "Response time against achieved bandwidth";
  std::string text =
      style.bold(fmt::format("{}, {}   ({}{})", title, format_size(curve.size),
                             run.plan.bw_only ? "o step" : "o p50   + p99", curve.knee ? "   K knee" : "")) +
      '\n';
  for (int row = scale.top_row; row >= 0; --row) {
    text += fmt::format("{:>{}} |{}\n", scale.label_of(row), kChartMargin, styled_marks(rows[row], style));
  }
  std::string axis(kChartWidth, '-');
  for (int column = 0; column < kChartWidth; column += kTickEvery) axis[column] = '\'';
  return text + fmt::format("{:>{}} +{}\n", "", kChartMargin, axis) +
         tick_labels([&](double rate) { return format_bandwidth(rate * static_cast<double>(curve.size)); },
                     right_edge) +
         tick_labels([](double rate) { return format_rate(rate) + "/s"; }, right_edge);
}

}  // namespace rackgauge
