#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "mesh/judge.h"
#include "mesh/wording.h"

namespace rackgauge::mesh {
namespace {

// It says how far the scan bears that out.
std::string no_suspect(const Survey& survey) {
  const size_t ranks = survey.fleet.size();
  const size_t paths = survey.fleet.rails().size() * ranks * (ranks - 1);
  const size_t tested = std::ranges::count_if(
      survey.cells.all, [&](const Cell& cell) { return cell.step == 0 && !survey.cells.is_retest(cell); });
  std::string text = fmt::format("no suspect among {} ranks", ranks);
  if (tested < paths) text += fmt::format(", on the {} of {} paths that were tested", tested, paths);
  if (ranks == 2) text += ", which have only each other to be compared with";
  if (const size_t dips = survey.verdicts.unstable.size(); dips > 0)
    text += fmt::format("; {} did not last", counted(dips, "dip"));
  return text;
}

std::string_view action_for(const Suspect& suspect) {
  if (!suspect.is_node()) return "check the link";
  return suspect.is_to_be_replaced() ? "replace" : "check";
}

}  // namespace

std::string verdict_of(const Survey& survey, const Judgement& judgement) {
  const Fleet& fleet = survey.fleet;
  if (survey.failure) return fmt::format("no verdict: {}", survey.failure->what());
  const std::span<const Suspect> suspects = survey.verdicts.suspects;
  if (judgement.findings.empty()) return no_suspect(survey);
  if (suspects.empty()) {
    return fmt::format("{}: {}", judgement.outcome == Outcome::kFail ? "check the fabric" : "no verdict",
                       judgement.findings.front().message);
  }
  const Suspect& first = suspects.front();
  if (suspects.size() == 1) {
    return fmt::format("{} {}: {}{}", action_for(first), name_with_devices(fleet, first), case_against(first),
                       fleet.size() == 2 && !first.is_node() ? "; a third rank would tell a node from the link" : "");
  }
  if (const size_t nodes = std::ranges::count_if(suspects, &Suspect::is_node); 2 * nodes > fleet.size()) {
    return fmt::format("check the fabric{}: {} of {} nodes fall short; {}: {}",
                       first.defect == Defect::kMissedLimit ? ", the flags or the limits" : "", nodes, fleet.size(),
                       fleet.name_of(first.ranks.front()), first.reason);
  }
  std::vector<std::string> parts;
  for (const std::string_view action : {"replace", "check", "check the link"}) {
    std::vector<const Suspect*> some;
    for (const Suspect& suspect : suspects) {
      if (action_for(suspect) == action) some.push_back(&suspect);
    }
    if (some.empty()) continue;
    parts.push_back(
        fmt::format("{}{} {}", action, some.size() > 1 && !some.front()->is_node() ? "s" : "", names_of(fleet, some)));
  }
  return fmt::to_string(fmt::join(parts, "; "));
}

}  // namespace rackgauge::mesh
