#include "view/link_words.h"
#include "view/numa_words.h"
#include "view/text/print.h"
#include "view/text/text_table.h"

namespace rackgauge {
namespace {

// Its widths are fixed, so that each row can be shown as its run finishes.
TextTable link_run_table() {
  constexpr std::array<size_t, kLinkRunHeadings.size()> kWidths = {8, 6, 7, 8, 5, 11, 8, 14};
  std::vector<TextTable::Column> columns;
  columns.reserve(kWidths.size());
  for (size_t index = 0; index < kWidths.size(); ++index)
    columns.push_back({kLinkRunHeadings[index], index < 2 ? TextTable::kLeft : TextTable::kRight, kWidths[index]});
  return TextTable(std::move(columns));
}

}  // namespace

void print(const LinkResult& result, Terminal& terminal) {
  const Style style = terminal.style;
  // A run that measured nothing has only its error, which follows.
  if (result.runs.empty() ? result.directions.empty() || result.error : result.runs.front().step() == nullptr) return;
  const TextTable runs = link_run_table();
  if (terminal.is_new(0)) {
    const std::string facts =
        link_lines(result.path.facts) + (result.runs.empty() ? "" : numa_lines(result.runs.front().result));
    terminal.print(
        fmt::format("{}\n{}\n{}", style.bold(terminal_text(link_ends_words(result))), facts, runs.heading(style)));
  }
  for (size_t index = 0; index < result.runs.size(); ++index) {
    if (terminal.is_new(index + 1)) terminal.print(runs.line(link_run_cells(result, result.runs[index])));
  }
  if (!terminal.result_is_final) return;

  if (const LinkRun* const run = result.run_of(LinkStage::kCurve); run != nullptr && !run->result.curves.empty()) {
    if (const std::string chart = draw_chart(run->result, run->result.curves.front(), style); !chart.empty())
      terminal.print('\n' + chart);
  }
  TextTable answer(std::vector<TextTable::Column>(2));
  for (const auto& [label, words] : link_answer_lines(result)) answer.add({label, terminal_text(words)});
  terminal.print('\n' + answer.text(style));
  if (result.is_simulated)
    terminal.print("Software simulated the link, so the figures say nothing about any hardware.\n");
  terminal.print(judgement_text(result, result.outcome_reason, style));
}

}  // namespace rackgauge
