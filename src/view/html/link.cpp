#include "view/html/sections.h"
#include "view/link_words.h"
#include "view/text/print.h"

namespace rackgauge::html {
namespace {

Verdict link_verdict(const std::string& name, const LinkResult& link) {
  const StepResult* const first = link.runs.empty() ? nullptr : link.runs.front().step();
  Verdict verdict{.name = name,
                  .about = joined({link_ends_words(link), first != nullptr ? date_text(first->start_unix) : ""})};
  verdict.apply_judgement(link);
  if (link.status == Status::kOk)
    verdict.headline =
        link.outcome ? joined({verdict.outcome, link.outcome_reason}, ": ") : "The result has no outcome";
  Facts answer;
  for (const auto& [label, words] : link_answer_lines(link)) answer.emplace_back(label, words);
  verdict.details = list_of(answer);
  if (link.is_simulated) verdict.details += paragraph(kSimulatedWords);
  verdict.apply_status(link.status, link.error);
  return verdict;
}

Html link_runs(const LinkResult& link) {
  std::vector<std::string> headings;
  for (std::string heading : kLinkRunHeadings) {
    heading.front() = static_cast<char>(std::toupper(heading.front()));
    headings.push_back(headings.size() < 2 ? heading : '>' + heading);
  }
  Table table(std::move(headings));
  for (const LinkRun& run : link.runs) {
    const std::vector<std::string> cells = link_run_cells(link, run);
    table.add({cells.begin(), cells.end()});
  }
  Html all = list_of({{"Command", command_line(link.command)},
                      {"Client's port", link.path.ports.client.device},
                      {"Server's port", link.path.ports.server.device},
                      {"Link", link_text(link.path.facts)},
                      {"Measured by", link.version.empty() ? "" : "rackgauge " + link.version}});
  return all += table.html();
}

}  // namespace

void add_link(Page& page, const std::string& name, const LinkResult& result, std::vector<NamedBench>& benches) {
  page.add(link_verdict(name, result));
  page.add("The runs that link made", name, link_runs(result));
  if (const LinkRun* const curve = result.run_of(LinkStage::kCurve))
    benches.push_back({.name = name, .result = &curve->result, .has_verdict = false});
}

}  // namespace rackgauge::html
