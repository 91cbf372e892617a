// What to do about a scan: its verdict, and the hosts to drain.
#include <fmt/format.h>

#include "mesh/judge.h"
#include "mesh/node_check.h"

namespace rackgauge::mesh {
namespace {

constexpr std::string_view kReplace = "replace";
constexpr std::string_view kRaiseMtu = "raise the MTU at the switch port of";
constexpr std::string_view kCheck = "check";
constexpr std::string_view kRetest = "retest";
constexpr std::string_view kCheckLink = "check the link";

// The verdict of a pass says how much of the fleet the scan covered.
std::string no_suspect(const Survey& survey) {
  const size_t ranks = survey.fleet.size();
  const size_t paths = survey.fleet.rails().size() * ranks * (ranks - 1);
  const size_t tested = std::ranges::count_if(survey.results.all, [&](const PathResult& result) {
    return result.step == 0 && !survey.results.is_retest(result);
  });
  std::string text = fmt::format("no suspect among {} ranks", ranks);
  if (tested < paths) text += fmt::format(", on the {} of {} paths that were tested", tested, paths);
  if (ranks == 2) text += ", which can only be compared with each other";
  if (const size_t outliers = survey.verdicts.unstable.size(); outliers > 0)
    text += fmt::format("; {} did not last", counted(outliers, "temporary slowdown"));
  return text;
}

class Adviser {
 public:
  explicit Adviser(const Survey& survey) : fleet_(survey.fleet), suspects_(survey.verdicts.suspects) {
    for (const Suspect& suspect : suspects_) {
      if (!suspect.is_node() || suspect.defect == Defect::kLostRank) continue;
      ++nodes_;
      ++alike_[{suspect.rail, suspect.defect}];
    }
  }

  // Then the nodes have more likely a fault in common than one each.
  bool are_most_nodes_suspects() const { return nodes_ > 1 && 2 * nodes_ > fleet_.size(); }

  // A busy host needs only its work stopped, and a node that is healthy with several partners may not be the cause.
  bool is_to_be_drained(const Suspect& suspect) const {
    return suspect.defect == Defect::kLostRank || (suspect.is_node() && !suspect.partial && !suspect.is_unconfirmed &&
                                                   suspect.defect != Defect::kBusyHost && !are_most_nodes_suspects());
  }

  std::string advice() const {
    const Suspect& first = suspects_.front();
    if (suspects_.size() == 1) {
      return fmt::format("{}: {}{}", advice_for(first), reason_and_evidence(first),
                         fleet_.size() == 2 && first.is_link()
                             ? "; a third rank would show whether a node or the link is at fault"
                             : "");
    }
    std::vector<std::string> parts;
    std::map<std::string_view, std::vector<const Suspect*>> by_verb;
    for (const Suspect& suspect : suspects_) {
      if (suspect.is_node() || suspect.is_link()) {
        by_verb[verb_for(suspect)].push_back(&suspect);
      } else {
        parts.push_back(advice_for(suspect));
      }
    }
    if (are_most_nodes_suspects()) {
      const Suspect& node = *std::ranges::find_if(suspects_, &Suspect::is_node);
      parts.insert(parts.begin(), fmt::format("check the fabric{}: {} of {} nodes fall short; {}: {}",
                                              node.defect == Defect::kMissedLimit ? ", the flags or the limits" : "",
                                              nodes_, fleet_.size(), fleet_.names()[node.ranks.front()], node.reason));
    }
    for (const std::string_view verb : {kReplace, kRaiseMtu, kCheck, kRetest, kCheckLink}) {
      const std::vector<const Suspect*>& some = by_verb[verb];
      if (some.empty()) continue;
      parts.push_back(
          fmt::format("{}{} {}", verb, verb == kCheckLink && some.size() > 1 ? "s" : "", fleet_.names().list(some)));
    }
    return fmt::to_string(fmt::join(parts, "; "));
  }

 private:
  // A node is to be replaced only if it is bad with all its partners, is alone in that, and has no simpler remedy.
  std::string_view verb_for(const Suspect& suspect) const {
    constexpr std::array kOfTheNodeItself = {Defect::kUnreachable, Defect::kLoss, Defect::kMissedLimit,
                                             Defect::kLowBandwidth, Defect::kHighLatency};
    if (suspect.is_link()) return kCheckLink;
    if (suspect.is_unconfirmed) return kRetest;
    if (suspect.defect == Defect::kMtu) return kRaiseMtu;
    if (suspect.partial || !suspect.cited.empty() || std::ranges::count(kOfTheNodeItself, suspect.defect) == 0)
      return kCheck;
    return alike_.at({suspect.rail, suspect.defect}) > kMostSeparateFindings || are_most_nodes_suspects() ? kCheck
                                                                                                          : kReplace;
  }

  std::string advice_for(const Suspect& suspect) const {
    if (suspect.is_node() || suspect.is_link())
      return fmt::format("{} {}", verb_for(suspect), fleet_.names().with_devices(suspect));
    const std::string_view verb = suspect.is_unconfirmed           ? kRetest
                                  : suspect.defect == Defect::kMtu ? "raise the MTU of"
                                                                   : kCheck;
    return fmt::format("{} {}", verb, title_of(fleet_, suspect));
  }

  const Fleet& fleet_;
  std::span<const Suspect> suspects_;
  size_t nodes_ = 0;
  std::map<std::pair<uint8_t, Defect>, size_t> alike_;  // How many nodes, by rail and defect.
};

}  // namespace

std::string verdict_line(const Survey& survey, const Judgement& judgement) {
  const Fleet& fleet = survey.fleet;
  const std::span<const Suspect> suspects = survey.verdicts.suspects;
  if (judgement.outcome == Outcome::kPass) return no_suspect(survey);
  std::vector<std::string> parts;
  const auto was_lost = [](const Suspect& suspect) { return suspect.defect == Defect::kLostRank; };
  if (!suspects.empty() && !(survey.failure && std::ranges::all_of(suspects, was_lost)))
    parts.push_back(Adviser(survey).advice());

  std::vector<Rank> unfit = ranks_that_failed_their_check(fleet);
  for (const Suspect& suspect : suspects) {
    if (suspect.is_node()) std::erase(unfit, suspect.ranks.front());
  }
  if (!unfit.empty()) parts.push_back(fmt::format("repair what the node check finds on {}", fleet.names().list(unfit)));

  if (survey.failure) {
    parts.push_back(
        fmt::format("{}: {}", parts.empty() ? "no verdict" : "the scan is incomplete", survey.failure->what()));
    return fmt::to_string(fmt::join(parts, "; "));
  }
  // These findings have no suspect.
  for (const Finding& finding : judgement.findings) {
    const bool is_of_a_rail =
        finding.code == "below-line-rate" || finding.code == "oversubscribed" || finding.code == "slow-rail";
    if (finding.severity == Severity::kError && (is_of_a_rail || parts.empty()))
      parts.push_back("check the fabric: " + finding.message);
  }
  if (parts.empty()) return "no verdict: " + judgement.findings.front().message;
  return fmt::to_string(fmt::join(parts, "; "));
}

std::vector<std::string> hosts_to_drain(const Survey& survey) {
  const Fleet& fleet = survey.fleet;
  const Adviser adviser(survey);
  std::vector<Rank> ranks = ranks_that_failed_their_check(fleet);
  for (const Suspect& suspect : survey.verdicts.suspects) {
    if (adviser.is_to_be_drained(suspect)) ranks.push_back(suspect.ranks.front());
  }
  std::ranges::sort(ranks);
  return subjects(fleet, ranks);
}

}  // namespace rackgauge::mesh
