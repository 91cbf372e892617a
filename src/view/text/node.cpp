#include "view/text/node.h"

#include <fmt/format.h>

#include "view/node_words.h"
#include "view/text/print.h"
#include "view/text/text_table.h"

namespace rackgauge {
namespace {

std::string labelled_node_line(std::string_view label, std::string_view words) {
  return fmt::format("{}:{}", label, wrapped(terminal_text(words), label.size() + 1));
}

std::string node_table_text(const NodeTable& contents, Style style) {
  if (contents.rows.empty()) return {};
  std::vector<TextTable::Column> columns;
  columns.reserve(contents.headings.size());
  for (const std::string& heading : contents.headings)
    columns.push_back({heading, heading == "NUMA" || heading == "rate" ? TextTable::kRight : TextTable::kLeft});
  TextTable table(std::move(columns));
  for (TextTable::Row row : contents.rows) {
    const bool is_further_port = row.front().empty();
    for (std::string& cell : row) cell = cell.empty() && !is_further_port ? "-" : terminal_text(cell);
    table.add(std::move(row));
  }
  return '\n' + table.text(style);
}

// The verdict names the checks that did not pass.
std::string other_checks_text(const std::vector<node::CheckOutcome>& checks) {
  std::string text;
  for (const auto& [label, outcome] : {std::pair{"Passed", std::optional(Outcome::kPass)},
                                       {"Not applicable (--json gives the reasons)", std::nullopt}}) {
    std::vector<std::string_view> names;
    for (const node::CheckOutcome& check : checks) {
      if (check.outcome == outcome) names.emplace_back(check.name);
    }
    if (!names.empty()) text += labelled_node_line(label, fmt::format("{}.", fmt::join(names, ", ")));
  }
  return text;
}

}  // namespace

void print(const NodeResult& result, Terminal& terminal) {
  // A run that ended before judging has only its error, which follows.
  if (!result.outcome && (result.error || result.status != Status::kOk)) return;
  const Style style = terminal.style;
  std::string text = style.bold(terminal_text(node_title_words(result))) + '\n';
  for (const auto& [label, words] : node_fact_lines(result)) text += labelled_node_line(label, words);
  text += node_table_text(node_gpu_table(result.inventory), style);
  text += node_table_text(node_adapter_table(result.inventory), style);
  text += '\n' + other_checks_text(result.checks) + judgement_text(result, result.outcome_reason, style);
  if (result.scheduler) text += labelled_node_line("Slurm", node_scheduler_words(result) + '.');
  terminal.print(text);
}

}  // namespace rackgauge
