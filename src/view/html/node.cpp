#include "view/html/sections.h"
#include "view/node_words.h"

namespace rackgauge::html {
namespace {

Verdict node_verdict(const std::string& name, const NodeResult& result) {
  const double checked_ns = static_cast<double>(result.checked_unix_s.value_or(0)) * kSecond;
  Verdict verdict{.name = name, .about = joined({node_title_words(result), date_text(checked_ns)})};
  verdict.apply_judgement(result);
  // In a list of many results only the headline shows, so it names the node.
  if (result.outcome) {
    verdict.headline =
        joined({joined({verdict.outcome, result.inventory.identity.name}, " on "), result.outcome_reason}, ": ");
  } else if (result.status == Status::kOk) {
    verdict.headline = "The result has no outcome";
  }
  verdict.details = list_of({{"Slurm", node_scheduler_words(result)}});
  verdict.apply_status(result.status, result.error);
  return verdict;
}

Html node_table_html(const NodeTable& contents) {
  std::vector<std::string> headings = contents.headings;
  for (std::string& heading : headings) heading.front() = static_cast<char>(std::toupper(heading.front()));
  Table table(std::move(headings));
  for (const std::vector<std::string>& row : contents.rows) {
    std::vector<Html> cells(row.begin(), row.end());
    row.front().empty() ? table.add_part(std::move(cells)) : table.add(std::move(cells));
  }
  return table.html();
}

Html check_outcome_tag(std::optional<Outcome> outcome) {
  if (!outcome) return tag(Tone::kPlain, "Did not apply");
  Verdict verdict;
  verdict.apply_judgement({.outcome = outcome});
  return tag(verdict.tone, verdict.outcome);
}

Html check_outcomes_html(std::vector<node::CheckOutcome> checks) {
  std::ranges::stable_sort(checks, std::greater(), &node::CheckOutcome::outcome);
  Table table({"Check", "Outcome", "*Why"});
  for (const node::CheckOutcome& check : checks)
    table.add({check.name, check_outcome_tag(check.outcome), check.reason});
  return table.html();
}

Html unread_html(const std::vector<node::Unread>& unread) {
  Table table({"*What", "*Why", "*Needed by", "*Remedy"});
  for (const node::Unread& one : unread) table.add({one.what, one.reason, joined(one.checks), one.remedy});
  return table.html();
}

Html node_section(const NodeResult& result) {
  Facts facts = {{"Node", node_title_words(result)}};
  for (const auto& [label, words] : node_fact_lines(result)) facts.emplace_back(label, words);
  facts.emplace_back("Command", command_line(result.command));
  facts.emplace_back("Checked by", result.version.empty() ? "" : "rackgauge " + result.version);
  Html all = list_of(facts);
  all += titled("GPUs", node_table_html(node_gpu_table(result.inventory)));
  all += titled(result.inventory.gpus.empty() ? "Adapters" : "Other adapters",
                node_table_html(node_adapter_table(result.inventory)));
  all += titled("Not read", unread_html(result.unread));
  return all += titled("Checks", check_outcomes_html(result.checks));
}

}  // namespace

void add_nodes(Page& page, std::vector<NamedNode> nodes) {
  std::ranges::stable_sort(nodes, std::greater(), [](const NamedNode& one) { return one.result.outcome; });
  for (const auto& [name, result] : nodes) {
    page.add(node_verdict(name, result));
    if (result.outcome || result.status == Status::kOk) page.add("Nodes", name, node_section(result));
  }
}

}  // namespace rackgauge::html
