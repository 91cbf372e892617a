#include <fmt/format.h>

#include "base/topology.h"
#include "base/units.h"
#include "view/text/print.h"
#include "view/text/text_table.h"

namespace rackgauge {
namespace {

// `value` in words, or a dash if it is not known.
std::string figure_or_dash(std::optional<double> value, std::string (*format)(double)) {
  return value ? format(*value) : "-";
}

// "2.00k ops/s, 125 KiB/s (1.02 Mbit/s), p50 55.2 us, p99 2.37 ms (step 3)."
std::string marker_text(const CurveMarker& marker) {
  std::string text = figure_or_dash(marker.ops_per_s, format_rate) + " ops/s";
  if (marker.ops_per_s_per_thread && marker.ops_per_s_per_thread < marker.ops_per_s)
    text += fmt::format(" ({} per thread)", format_rate(*marker.ops_per_s_per_thread));
  if (marker.bytes_per_s)
    text += fmt::format(", {} ({})", format_bandwidth(*marker.bytes_per_s), format_bit_rate(*marker.bytes_per_s));
  const Percentiles response = marker.response_ns.value_or(Percentiles());
  if (response.p50) text += ", p50 " + format_time(*response.p50);
  if (response.p99) text += ", p99 " + format_time(*response.p99);
  return text + (marker.step ? fmt::format(" (step {}).\n", *marker.step + 1) : ".\n");
}

class BenchPrinter {
 public:
  BenchPrinter(const BenchResult& run, Terminal& terminal) : run_(run), terminal_(terminal), style_(terminal.style) {}

  void print() {
    const bool was_connected = !run_.client_cpus.empty() || run_.started_steps() > 0;
    if (was_connected && terminal_.is_new(0)) terminal_.print(heading());
    for (size_t index = 0; index < run_.steps.size(); ++index) {
      if (terminal_.is_new(index + 1)) terminal_.print(row(index));
    }
    if (!terminal_.result_is_final) return;
    print_summary();
    for (const Miss& miss : run_.missed) terminal_.warn(terminal_text(miss.message) + '\n');
  }

 private:
  using Column = TextTable::Column;

  static constexpr size_t kMostWorkersListed = 16;
  static constexpr size_t kMostStepsNamed = 12;
  static constexpr size_t kTimeWidth = 8;
  static constexpr size_t kCounterNameWidth = 30;

  static Column numbers(std::string_view heading, size_t width = kTimeWidth) {
    return {std::string(heading), TextTable::kRight, width};
  }
  static std::string time(std::optional<double> nanoseconds) { return figure_or_dash(nanoseconds, format_time); }
  static std::string rate(double per_second) { return figure_or_dash(if_known(per_second), format_rate); }

  std::string load_text() const {
    const PlanRecord& plan = run_.plan;
    std::string text = fmt::format("{} over {}", plan.op.empty() ? "operations" : plan.op,
                                   plan.transport.empty() ? "an unknown transport" : plan.transport);
    if (plan.threads > 0) text += ", " + counted(plan.threads, "thread");
    if (plan.depth > 0)
      text += fmt::format(", {}{} in flight{}", plan.depth > 1 ? "up to " : "", plan.depth,
                          plan.threads > 1 ? " each" : "");
    if (!plan.is_single() || plan.ops_per_s_per_thread) text += fmt::format(", {} arrivals", plan.arrival.to_string());
    if (plan.bidirectional) text += ", in both directions, added up";
    if (plan.verify) text += ", verified";
    return terminal_text(text);
  }

  std::string ends_text() const {
    std::string text = !run_.client_cpus.empty()
                           ? "client on CPU " + format_cpu_list(run_.client_cpus)
                           : "client on " + (run_.host.name.empty() ? "an unknown host" : run_.host.name);
    if (const std::optional<PeerInfo>& peer = run_.peer; peer && peer->own_process) {
      text += fmt::format("; own peer (pid {})", *peer->own_process);
    } else if (peer) {
      text += fmt::format("; peer {}{}", peer->address, peer->host ? " (" + peer->host->name + ')' : "");
    }
    if (!run_.server_cpus.empty()) text += " on CPU " + format_cpu_list(run_.server_cpus);
    if (!run_.clock_source.empty()) text += "; timed with " + run_.clock_source;
    return terminal_text(text);
  }

  std::string heading() const {
    std::string text = fmt::format("{}\n{}\n", style_.bold(load_text()), ends_text());
    if (!run_.link.empty()) text += link_text(run_.link) + '\n';
    if (run_.plan.direct_access)
      text += "These are direct accesses: this CPU reads or writes the peer's memory, and the peer takes no part.\n";
    const std::string_view legend =
        run_.plan.bw_only ? "------ not timed (--bw-only) ------" : "----- response time, from due -----";
    return text + fmt::format("\n{:>83}\n", legend) + step_table_.heading(style_);
  }

  std::string row(size_t index) const {
    const StepResult& step = run_.started_step(index);
    const Percentiles response = step.response();
    return step_table_.line({std::to_string(index + 1), step.request.size > 0 ? format_size(step.request.size) : "-",
                             step.target_ops_per_s ? format_rate(*step.target_ops_per_s) : "unpaced",
                             rate(step.ops_per_s), figure_or_dash(if_known(step.bytes_per_s), format_bandwidth),
                             time(response.p50), time(response.p99), time(response.p99_9), time(response.max),
                             ' ' + style_.caution(flag_names(step))});
  }

  void paragraph(const std::string& text) const {
    if (!text.empty()) terminal_.print('\n' + text);
  }

  void print_summary() const {
    const size_t steps = run_.steps.size();
    if (run_.unfinished_step) {
      paragraph(fmt::format("Measured before the {}:\n{}",
                            run_.status == Status::kInterrupted ? "interruption" : "failure", row(steps)));
    }
    // A run that measured nothing has only its error, which follows.
    if (run_.started_steps() > 0 || run_.outcome) paragraph(judgement_text(run_, run_.outcome_reason, style_));
    if (steps == 1) {
      paragraph(window_text(run_.steps.front()));
      paragraph(percentile_table(run_.steps.front()));
      paragraph(worker_table(run_.steps.front()));
    }
    if (steps == 1 || !run_.plan.metrics.empty()) {
      for (size_t index = 0; index < steps; ++index) paragraph(counter_table(index));
    }
    paragraph(explanations());
    if (run_.focus && steps > 1 && !run_.focus->summary.empty())
      paragraph(fmt::format("{}, in step {}.\n", terminal_text(run_.focus->summary), run_.focus->step + 1));
    for (const Curve& curve : run_.curves) {
      if (run_.plan.is_single() && !curve.knee && !curve.slo) continue;
      paragraph(draw_chart(run_, curve, style_));
      paragraph(curve_text(run_, curve, style_));
    }
    if (!run_.explained_step) return;
    if (const std::optional<Tail>& tail = run_.steps[*run_.explained_step].tail; tail && !tail->verdict.empty()) {
      paragraph(fmt::format("{}{}.\n", steps > 1 ? fmt::format("In step {}, ", *run_.explained_step + 1) : "",
                            terminal_text(tail->verdict)));
    }
  }

  static std::string window_text(const StepResult& step) {
    // A file may give a rate without the count or the window that it came from.
    if (step.window == 0 || !if_known(step.bytes_per_s) || (step.ops == 0 && step.ops_per_s > 0)) return {};
    std::string text = fmt::format("{} in a window of {:.6g} s: {}.", counted(step.ops, "operation"),
                                   to_seconds(step.window), format_bit_rate(step.bytes_per_s));
    if (step.worst_interval && step.intervals.size() > 1) {
      text += fmt::format(" Worst interval: {} ops/s, at {:.1f} s.", rate(step.worst_interval->ops_per_s),
                          to_seconds(step.worst_interval->start));
    }
    return text + '\n';
  }

  std::string percentile_table(const StepResult& step) const {
    if (!step.response_ns) return {};
    std::vector<Column> columns = {{.width = kTimeWidth + 1}};
    for (const std::string_view name : kStatisticNames) columns.push_back(numbers(name));
    columns.emplace_back();
    TextTable table(std::move(columns), 0, 1);
    const auto add = [&](const char* label, const std::optional<Percentiles>& times, const char* meaning) {
      TextTable::Row cells = {label};
      for (const std::optional<double> value : times.value_or(Percentiles()).all()) cells.push_back(time(value));
      cells.emplace_back(meaning);
      table.add(std::move(cells));
    };
    add("response", step.response_ns, step.is_paced() ? " due to completed" : " posted to completed");
    if (step.is_paced()) {
      add("service", step.service_ns, " posted to completed");
      add("lag", step.lag_ns, " due to posted");
    }
    return table.text(style_);
  }

  std::string worker_table(const StepResult& step) const {
    if (step.workers.size() < 2) return {};
    if (step.workers.size() > kMostWorkersListed) return "Each worker's figures are in the --json result.\n";
    TextTable table({numbers("worker", 7), numbers("CPU", 5), numbers("achieved/s"), numbers("p50"), numbers("p99"),
                     numbers("max")},
                    0, 1);
    for (size_t index = 0; const WorkerResult& worker : step.workers) {
      const Percentiles response = worker.response_ns.value_or(Percentiles());
      table.add({fmt::format("{}{}", worker.end == RunEnd::kServer ? "peer " : "", index++),
                 worker.cpu ? std::to_string(*worker.cpu) : "-", rate(worker.ops_per_s), time(response.p50),
                 time(response.p99), time(response.max)});
    }
    return table.text(style_);
  }

  static std::string count_text(double value, const CounterInfo& counter) {
    if (counter.is_time()) return format_time(value);
    return value >= 1000 ? format_rate(value) : fmt::format("{:.3g}", value);
  }

  // Counts that neither end has are left out. A metric was asked for by name, so its absence is explained.
  std::string counter_table(size_t index) const {
    const StepResult& step = run_.steps[index];
    if (!step.counters) return {};
    const std::string title = run_.steps.size() == 1 ? "counters" : fmt::format("counters of step {}", index + 1);
    const TextTable table({{title, TextTable::kLeft, kCounterNameWidth},
                           numbers("client", 10),
                           numbers("per op", 10),
                           numbers("server", 10),
                           numbers("per op", 10)},
                          0, 1);
    const auto& [client, server] = *step.counters;
    std::string rows;
    for (const CounterInfo& counter : run_.counter_info) {
      // With one thread, the worst worker's wait only repeats the sum.
      if (counter.name == "worst_run_queue_wait_ns" && step.threads == 1) continue;
      TextTable::Row cells = {terminal_text(counter.label)};
      for (const CounterTotals* end : {&client, &server}) {
        const std::optional<double> total = end->value(counter);
        const std::optional<double> per_op = end->value_per_op(counter);
        cells.push_back(total ? count_text(*total, counter) : "-");
        cells.push_back(per_op && *per_op > 0 ? count_text(*per_op, counter) : "");
      }
      if (client.value(counter) || server.value(counter)) {
        rows += table.line(cells);
      } else if (counter.is_metric() && !client.reason(counter).empty()) {
        rows += fmt::format("{:<{}}{}\n", cells.front(), kCounterNameWidth, terminal_text(client.reason(counter)));
      }
    }
    return rows.empty() ? rows : table.heading(style_) + rows;
  }

  std::string which_steps(std::vector<size_t> steps) const {
    if (run_.started_steps() == 1) return "";
    if (steps.size() == run_.started_steps()) return " (all steps)";
    if (steps.size() > kMostStepsNamed) return fmt::format(" ({} steps)", steps.size());
    for (size_t& step : steps) ++step;
    return fmt::format(" (step{} {})", steps.size() == 1 ? "" : "s", fmt::join(steps, ", "));
  }

  std::string explanations() const {
    std::string text;
    for (const Explanation& explanation : run_.explanations) {
      const std::string name = terminal_text(explanation.name);
      const std::string steps = which_steps(explanation.steps) + ':';
      text += style_.caution(name) + steps + wrapped(terminal_text(explanation.text), name.size() + steps.size());
    }
    return text;
  }

  const BenchResult& run_;
  Terminal& terminal_;
  Style style_;
  // Its widths are fixed, so that each row can be shown as its step finishes.
  TextTable step_table_{
      {numbers("step", 4), numbers("size", 9), numbers("target/s", 9), numbers("achieved/s"), numbers("bandwidth", 11),
       numbers("p50"), numbers("p99"), numbers("p99.9"), numbers("max"), Column{" flags"}},
      0,
      1};
};

}  // namespace

void print(const BenchResult& result, Terminal& terminal) { BenchPrinter(result, terminal).print(); }

std::string curve_text(const BenchResult& result, const Curve& curve, Style style) {
  const std::string at_size = result.plan.sizes_bytes.size() > 1 ? " at " + format_size(curve.size) : "";
  if (!curve.slo) {
    if (curve.knee) return style.good("Knee" + at_size + ':') + ' ' + marker_text(*curve.knee);
    if (curve.knee_reason.empty()) return {};
    return fmt::format("{} {}.\n", style.caution("No knee" + at_size + ':'), terminal_text(curve.knee_reason));
  }
  const std::optional<Requirement>& limit = curve.slo->limit;
  const std::string which = (limit ? terminal_text(limit->text()) : "the limit") + at_size;
  if (!curve.missed_slo()) return style.good("Highest rate with " + which + ':') + ' ' + marker_text(curve.slo->marker);
  std::string text = style.bad("No rate keeps " + which + '.');
  if (limit && curve.step_count > 0) {
    const StepResult& last = result.steps[curve.last_step()];
    text += fmt::format(" At {} ops/s {}.", figure_or_dash(last.target_ops_per_s, format_rate), limit->describe(last));
  }
  return text + '\n';
}

std::string link_text(const LinkEntries& link) {
  std::string text;
  for (const auto& [name, value] : link) {
    const uint64_t* const number = std::get_if<uint64_t>(&value);
    text += fmt::format("{}{} {}", text.empty() ? "" : "; ", name,
                        number != nullptr ? std::to_string(*number) : std::get<std::string>(value));
  }
  return terminal_text(text);
}

}  // namespace rackgauge
