// The order of bench's text: the heading, the steps, what explains them, and last the answer.
#include "view/text/bench.h"

#include <fmt/format.h>

#include <numeric>

#include "base/topology.h"
#include "view/bench_words.h"
#include "view/numa_words.h"
#include "view/text/print.h"

namespace rackgauge {
namespace bench_text {
namespace {

constexpr size_t kMostStepsNamed = 12;

class BenchPrinter {
 public:
  BenchPrinter(const BenchResult& run, Terminal& terminal)
      : run_(run), terminal_(terminal), style_(terminal.style), table_(run, terminal.style) {}

  void print() {
    const bool was_connected = !run_.client_cpus.empty() || run_.started_steps() > 0;
    const bool is_automatic = run_.plan.sweep && run_.plan.searches();
    if (was_connected && terminal_.is_new(0))
      terminal_.print(heading() + (is_automatic ? "" : '\n' + table_.heading()));
    is_automatic ? print_finished_curves() : print_finished_steps();
    if (!terminal_.result_is_final) return;
    if (run_.unfinished_step) {
      paragraph(fmt::format("Measured before the {}:\n{}{}",
                            run_.status == Status::kInterrupted ? "interruption" : "failure",
                            is_automatic && run_.steps.empty() ? table_.heading() : "", table_.row(run_.steps.size())));
    }
    print_details();
    paragraph(answer(run_, style_));
    for (const Miss& miss : run_.missed) terminal_.warn(terminal_text(miss.message) + '\n');
  }

 private:
  void paragraph(const std::string& text) const {
    if (!text.empty()) terminal_.print('\n' + text);
  }

  std::string load_text() const {
    const PlanRecord& plan = run_.plan;
    std::string text = fmt::format("{} over {}", plan.op.empty() ? "operations" : plan.op,
                                   plan.transport.empty() ? "an unknown transport" : plan.transport);
    if (plan.threads > 0) text += ", " + counted(plan.threads, "thread");
    for (const std::string& clause : load_clauses(plan)) text += ", " + clause;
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
    text += link_lines(run_.link);
    text += numa_lines(run_);
    if (run_.plan.direct_access)
      text += "These are direct accesses: this CPU reads or writes the peer's memory, and the peer takes no part.\n";
    return text;
  }

  // Each row as its step finishes. A sweep or search that did not run in order of rate ends with a table that is.
  void print_finished_steps() {
    std::vector<size_t> steps(run_.steps.size());
    std::iota(steps.begin(), steps.end(), 0);
    for (const size_t index : steps) {
      if (terminal_.is_new(index + 1)) terminal_.print(table_.row(index));
    }
    if (terminal_.result_is_final && run_.varies_rate() && in_order_of_rate(run_, steps) != steps)
      paragraph("In order of rate:\n" + table_.sorted(steps));
  }

  // An automatic sweep's steps finish together, so each size gets one table. With --repeat, a size's steps are not all
  // there until the run ends.
  void print_finished_curves() {
    std::vector<bool> is_printed(run_.steps.size());
    const auto take = [&](size_t first, size_t count) {
      std::vector<size_t> steps;
      for (size_t index = first; index < first + count; ++index) {
        if (!is_printed[index]) steps.push_back(index);
        is_printed[index] = true;
      }
      return steps;
    };
    for (size_t index = 0; index < run_.curves.size() && run_.plan.repeat <= 1; ++index) {
      const std::vector<size_t> steps = take(run_.curves[index].first_step, run_.curves[index].step_count);
      if (terminal_.is_new(index + 1) && !steps.empty()) paragraph(table_.sorted(steps));
    }
    const std::vector<size_t> rest = take(0, run_.steps.size());
    if (terminal_.result_is_final && !rest.empty()) paragraph(table_.sorted(rest));
  }

  void print_details() const {
    const size_t steps = run_.steps.size();
    const bool has_one_load = steps == 1 || (steps == 2 && run_.plan.is_yardstick(run_.steps.front()));
    if (has_one_load) {
      const StepResult& only = run_.steps.back();
      if (const std::string window = window_words(only); !window.empty()) paragraph(window + '\n');
      paragraph(percentile_table(only, style_));
      paragraph(worker_table(only, style_));
    }
    for (size_t index = 0; index < steps; ++index) {
      if (!run_.plan.metrics.empty() || (has_one_load && index + 1 == steps))
        paragraph(counter_table(run_, index, style_));
    }
    paragraph(quiet_line() + explanations());
    paragraph(tail_line());
    for (const Curve& curve : run_.curves) {
      if (run_.is_searched(curve)) paragraph(draw_chart(run_, curve, style_));
    }
  }

  // What the quiet columns mean, or why they are empty.
  std::string quiet_line() const {
    if (run_.plan.bw_only || run_.steps.empty()) return {};
    if (std::ranges::any_of(run_.steps, [](const StepResult& step) { return step.quiet.has_value(); }))
      return fmt::format("quiet: {}\n", kQuietMeaning);
    constexpr std::string_view kLabel = "no quiet figures:";
    const std::string& reason = run_.steps.back().reasons.quiet;
    return reason.empty() ? "" : std::string(kLabel) + wrapped(terminal_text(reason) + '.', kLabel.size());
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

  std::string tail_line() const {
    if (!run_.explained_step) return {};
    const std::optional<Tail>& tail = run_.steps[*run_.explained_step].tail;
    if (!tail || tail->verdict.empty()) return {};
    return fmt::format("{}{}.\n", run_.steps.size() > 1 ? fmt::format("In step {}, ", *run_.explained_step + 1) : "",
                       terminal_text(tail->verdict));
  }

  const BenchResult& run_;
  Terminal& terminal_;
  Style style_;
  StepTable table_;
};

}  // namespace
}  // namespace bench_text

void print(const BenchResult& result, Terminal& terminal) { bench_text::BenchPrinter(result, terminal).print(); }

}  // namespace rackgauge
