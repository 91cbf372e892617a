#include "view/text/bench/summary.h"

#include "view/text/bench/chart.h"
#include "view/text/bench/counter_table.h"
#include "view/text/bench/explanations.h"
#include "view/text/bench/table.h"
#include "view/text/judgement.h"

namespace rackgauge {

std::string run_summary(const RunResult& run, Style style) {
  std::string text;
  const auto add_paragraph = [&](const std::string& paragraph) {
    if (!paragraph.empty()) text += '\n' + paragraph;
  };
  if (run.unfinished_step) {
    add_paragraph(fmt::format("Measured before the {}:\n{}", run.interrupted() ? "interruption" : "failure",
                              table_row(run.steps.size() + 1, *run.unfinished_step, style)));
  }
  // A run that measured nothing has only its error, which follows.
  if (!run.steps.empty() || run.unfinished_step || run.verdict.judgement.outcome)
    add_paragraph(judgement_text(run.verdict.judgement, run.verdict.headline, style));
  if (run.steps.size() == 1) add_paragraph(step_details(run.steps.front(), style));
  if (run.steps.size() == 1 || !run.plan.workload.metrics.empty()) {
    for (size_t index = 0; index < run.steps.size(); ++index) add_paragraph(counter_table(run, index, style));
  }
  add_paragraph(explain_flags(run, style));
  if (run.plan.procedure != Procedure::kSingle) {
    for (const Curve& curve : run.curves) {
      add_paragraph(draw_chart(run, curve, style));
      add_paragraph(explain_curve(run, curve, style));
    }
  }
  add_paragraph(explain_tail(run));
  return text;
}

}  // namespace rackgauge
