// The table of a run's steps, and the tables of one step's figures.
#include "view/bench_words.h"
#include "view/html/bench/shown_run.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostWorkerRows = 64;

std::vector<Html> marks_of_steps(const ShownRun& run) {
  std::vector<Html> marks(run.steps.size());
  for (const Curve& curve : run->curves) {
    if (const std::optional<size_t> step = curve.peak_step()) marks[*step] += tag(Tone::kPlain, "peak");
    if (const std::optional<size_t> step = curve.knee_step()) marks[*step] += tag(Tone::kPlain, "knee");
    if (const std::optional<size_t> step = curve.slo_step())
      marks[*step] += tag(Tone::kGood, "highest within the limit");
  }
  for (const Miss& miss : run->missed) marks[miss.step] += tag(Tone::kBad, "missed " + miss.require.text());
  return marks;
}

}  // namespace

Html step_table(const ShownRun& run) {
  std::vector<Html> marks = marks_of_steps(run);
  Table table({">Step", ">Size", ">Target ops/s", "Direction", ">Achieved ops/s", ">Bandwidth", ">p50", ">p99",
               ">p99.9", ">Max", ">Quiet p50", ">Quiet p99", ">Quiet share", "Tail", "Notes"},
              SIZE_MAX);
  // `carried` is a step, or one of its directions.
  const auto with_figures = [&](const ShownStep& step, std::vector<Html> cells, const auto& carried) {
    const Percentiles response = carried.response_ns.value_or(Percentiles());
    cells.insert(cells.end(), {rate_text(if_known(carried.ops_per_s)), run.bandwidth_text(carried.bytes_per_s),
                               step.response_text(response.p50), step.response_text(response.p99),
                               step.response_text(response.p99_9), step.response_text(response.max)});
    return cells;
  };
  bool has_quiet = false;
  for (const ShownStep* each : run.by_rate()) {
    const ShownStep& step = *each;
    std::vector<Html> cells = with_figures(
        step,
        {link_to_view(step.view, step.number), message_size_text(step.size()),
         step.target() ? rate_text(step.target()) : "unpaced", step.directions_apart().empty() ? "" : "both"},
        *step.result);
    cells.insert(cells.end(),
                 {step.response_text(step.quiet_times().p50), step.response_text(step.quiet_times().p99),
                  quiet_share_words(step->quiet), tail_cell(step), marks[step.number - 1] += flag_tags(step)});
    table.add(std::move(cells));
    for (const DirectionResult& direction : step.directions_apart())
      table.add_part(with_figures(
          step, {"", "", "", markup(R"(<span class="number">{}</span>)", direction_name(direction.from))}, direction));
    has_quiet |= step->quiet.has_value();
  }
  Html all = table.html();
  if (has_quiet) all += note(fmt::format("quiet: {}", kQuietMeaning));
  for (const Explanation& explanation : run->explanations) all += note(explanation.name + ": " + explanation.text);
  return all;
}

Html time_table(const ShownStep& step) {
  if (!step->response_ns) return {};
  // Unpaced, an operation is due when it is posted, so there is only one time.
  const auto if_paced = [&](const std::optional<Percentiles>& times) {
    return (step.target() && times ? *times : Percentiles()).all();
  };
  Table table({"", ">Response", ">Quiet", ">Service", ">Lag"});
  const std::array columns = {step->response().all(), step.quiet_times().all(), if_paced(step->service_ns),
                              if_paced(step->lag_ns)};
  for (size_t row = 0; row < kStatisticNames.size(); ++row) {
    std::vector<Html> cells = {kStatisticNames[row]};
    for (const auto& column : columns) cells.emplace_back(step.response_text(column[row]));
    table.add(std::move(cells));
  }
  const std::string share = quiet_share_words(step->quiet);
  const std::string& reason = step->reasons.quiet;
  Html times = table.html();
  if (step->lost_ops) times += note(datagram_words(*step.result));
  return titled("Times", times += note(!share.empty() ? share + " of the time was quiet: neither host paused a worker."
                                       : !reason.empty() ? "No quiet figures: " + reason + '.'
                                                         : ""));
}

Html worker_table(const ShownStep& step) {
  if (step->workers.size() < 2) return {};
  Table table({">Worker", "End", ">CPU", ">ops/s", ">p50", ">p99", ">Max"}, kMostWorkerRows);
  for (size_t index = 0; const WorkerResult& worker : step->workers) {
    const Percentiles response = worker.response_ns.value_or(Percentiles());
    table.add({index++, name_of(kRunEnds, worker.end), worker.cpu ? Html(*worker.cpu) : Html(),
               rate_text(if_known(worker.ops_per_s)), step.response_text(response.p50),
               step.response_text(response.p99), step.response_text(response.max)});
  }
  return titled("Workers", table.html());
}

}  // namespace rackgauge::html
