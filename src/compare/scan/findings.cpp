// The outcome of comparing two scans, with one finding for each cause.
#include <fmt/format.h>

#include "compare/scan/scans.h"

namespace rackgauge::compare {
namespace {

using mesh::SuspectKind;

// More nodes or links than this make one finding, which names them all.
constexpr size_t kMostOwnFindings = 8;
constexpr size_t kMostChangesQuoted = 3;

std::string change_words(const FigureChange& row, bool with_subject) {
  const Subject& subject = row.subject;
  std::string where = with_subject ? subject.label() : subject.load_label();
  if (!with_subject && !subject.direction.empty())
    where = "when it " + subject.direction + (where.empty() ? "" : ", " + where);
  if (!with_subject && subject.type == Subject::kLink)
    where = "from " + subject.hosts.front() + (where.empty() ? "" : ", " + where);
  return fmt::format("{} {}{}", row.figure,
                     !row.reason.empty() && !row.change ? row.reason
                     : row.change                       ? format_change(*row.change)
                                                        : "up from 0",
                     where.empty() ? "" : " (" + where + ")");
}

std::string changes_words(std::span<const FigureChange> rows, bool with_subjects) {
  std::vector<std::string> words;
  for (const FigureChange& row : rows.first(std::min(rows.size(), kMostChangesQuoted)))
    words.push_back(change_words(row, with_subjects));
  if (rows.size() > words.size()) words.push_back(counted(rows.size() - words.size(), "other figure"));
  return fmt::to_string(fmt::join(words, "; "));
}

class ScanConclusion {
 public:
  ScanConclusion(const ScanComparison& comparison, CompareResult& result)
      : comparison_(comparison), before_(comparison.before), after_(comparison.after), result_(result) {}

  std::optional<Error> draw() && {
    result_.outcome = Outcome::kPass;
    list_hosts();
    list_suspects();
    if (result_.scans->hosts_in_both > 0) {
      find_culprits();
      find_oversubscription();
      find_missed_limits();
    }
    find_broken_runs();
    // What a broken run lacks has the same cause.
    if (is_whole_) find_missing_figures();
    find_changed_hosts();
    find_doubts();
    note_old_suspects();
    set_verdict(result_, got_worse_, is_whole_ && !is_unproven_,
                "the new scan has a fault that the old scan did not have");
    return got_worse_ ? std::nullopt : std::move(failure_);
  }

 private:
  void add(Outcome outcome, Finding finding) {
    result_.outcome = std::max(*result_.outcome, outcome);
    result_.add(std::move(finding));
  }

  void add_worse(std::string code, std::string message, std::string remedy, std::vector<std::string> subjects) {
    got_worse_ = true;
    add(Outcome::kFail,
        {std::move(code), Severity::kError, std::move(message), std::move(remedy), std::move(subjects)});
  }

  void add_gap(std::string code, std::string message, std::string remedy, std::vector<std::string> subjects = {}) {
    is_whole_ = false;
    add(Outcome::kInconclusive,
        {std::move(code), Severity::kError, std::move(message), std::move(remedy), std::move(subjects)});
  }

  void add_failure(Outcome outcome, std::string code, const std::string& message, const std::string& remedy) {
    is_whole_ = false;
    if (!failure_) failure_.emplace(message, remedy);
    std::vector<uint32_t> awaited;
    for (const mesh::Rank rank : after_.result.waiting_for) {
      if (rank < after_.numbers.size()) awaited.push_back(after_.numbers[rank]);
    }
    add(outcome, {std::move(code), Severity::kError, message, remedy, comparison_.host_names(awaited)});
  }

  // The rank that ended a run is part of that run's own finding.
  bool is_newly_suspected(const Culprit& culprit) const {
    return culprit.newly_suspected != nullptr &&
           (culprit.newly_suspected->defect != mesh::Defect::kLostRank || after_.result.status == Status::kOk);
  }

  void list_hosts() {
    const std::set<uint32_t> before(before_.numbers.begin(), before_.numbers.end());
    const std::set<uint32_t> after(after_.numbers.begin(), after_.numbers.end());
    std::ranges::set_difference(before, after, std::back_inserter(gone_));
    std::ranges::set_difference(after, before, std::back_inserter(come_));
    result_.scans->hosts_in_both = after.size() - come_.size();
    result_.scans->hosts_only_old = comparison_.host_names(gone_);
    result_.scans->hosts_only_new = comparison_.host_names(come_);
  }

  void list_suspects() {
    ScanChanges& changes = *result_.scans;
    const auto entry = [&](const Culprit& culprit, const mesh::Suspect& suspect) {
      return ScanChanges::Suspect{std::string(name_of(mesh::kSuspectKinds, suspect.kind)),
                                  std::string(name_of(mesh::kDefects, suspect.defect)),
                                  comparison_.host_names(culprit.hosts), suspect.devices, suspect.switches};
    };
    for (const auto& [key, culprit] : comparison_.culprits) {
      if (culprit.newly_suspected != nullptr) {
        changes.suspects_only_new.push_back(entry(culprit, *culprit.newly_suspected));
      } else if (!culprit.new_suspects.empty()) {
        changes.suspects_in_both.push_back(entry(culprit, *culprit.new_suspects.front()));
      } else if (!culprit.old_suspects.empty()) {
        changes.suspects_only_old.push_back(entry(culprit, *culprit.old_suspects.front()));
      }
    }
    for (const Scan* scan : {&before_, &after_}) {
      for (const mesh::Oversubscription& rail : scan->result.oversubscription) {
        const bool was = oversubscription_of(before_, rail.device) != nullptr;
        const bool is = oversubscription_of(after_, rail.device) != nullptr;
        if (was && is && scan == &before_) continue;
        (!was ? changes.suspects_only_new
         : is ? changes.suspects_in_both
              : changes.suspects_only_old)
            .push_back({"oversubscription", "", rail.hosts, {rail.device}, rail.switches});
      }
    }
  }

  std::string name_of_culprit(const Culprit& culprit) const {
    const mesh::MatchedHosts& hosts = comparison_.hosts;
    if (culprit.kind == SuspectKind::kRail || culprit.hosts.empty()) return "the whole rack";
    if (culprit.kind == SuspectKind::kNode) return hosts.name(culprit.hosts.front());
    if (culprit.kind == SuspectKind::kLink)
      return fmt::format("the link {} - {}", hosts.name(culprit.hosts.front()), hosts.name(culprit.hosts.back()));
    const auto& suspects = culprit.new_suspects.empty() ? culprit.old_suspects : culprit.new_suspects;
    const std::string switches = suspects.empty() ? "" : mesh::word_list(suspects.front()->switches);
    return fmt::format(
        fmt::runtime(culprit.kind == SuspectKind::kCut ? "the cut between {} and the rest{}" : "the switch of {}{}"),
        hosts.ranges(culprit.hosts), switches.empty() ? "" : " (" + switches + ")");
  }

  // Nodes are written as ranges.
  std::string names_of_culprits(std::span<const Culprit* const> culprits) const {
    std::vector<uint32_t> nodes;
    std::vector<std::string> names;
    for (const Culprit* culprit : culprits) {
      if (culprit->kind == SuspectKind::kNode) {
        std::ranges::copy(culprit->hosts, std::back_inserter(nodes));
      } else {
        names.push_back(name_of_culprit(*culprit));
      }
    }
    if (!nodes.empty()) names.insert(names.begin(), comparison_.hosts.ranges(nodes));
    return mesh::word_list(names);
  }

  // Their hosts, and then their devices and switches.
  std::vector<std::string> subjects_of(std::span<const Culprit* const> culprits) const {
    std::set<uint32_t> hosts;
    std::set<std::string> devices;
    for (const Culprit* culprit : culprits) {
      hosts.insert(culprit->hosts.begin(), culprit->hosts.end());
      for (const FigureChange& row : culprit->regressions) devices.insert(row.subject.device);
      for (const mesh::Suspect* suspect : culprit->new_suspects) {
        devices.insert(suspect->devices.begin(), suspect->devices.end());
        devices.insert(suspect->switches.begin(), suspect->switches.end());
      }
    }
    devices.erase("");
    std::vector<std::string> subjects = comparison_.host_names(std::vector(hosts.begin(), hosts.end()));
    subjects.insert(subjects.end(), devices.begin(), devices.end());
    return subjects;
  }

  std::string words_of_culprit(const Culprit& culprit) const {
    const std::string name = name_of_culprit(culprit);
    const mesh::Suspect* suspect = is_newly_suspected(culprit) ? culprit.newly_suspected : nullptr;
    if (culprit.regressions.empty()) return fmt::format("{} is a suspect now: {}", name, suspect->reason);
    return fmt::format("{} is worse than before{}: {}", name, suspect != nullptr ? ", and a suspect now" : "",
                       changes_words(culprit.regressions, false));
  }

  std::string words_of_many(std::span<const Culprit* const> culprits) const {
    const SuspectKind kind = culprits.front()->kind;
    const std::string count = counted(culprits.size(), name_of(mesh::kSuspectKinds, kind));
    const char* what = culprits.front()->regressions.empty() ? "suspects now" : "worse than before";
    if (kind != SuspectKind::kLink) return fmt::format("{} are {}: {}", count, what, names_of_culprits(culprits));
    std::vector<uint32_t> ends;
    for (const Culprit* culprit : culprits) std::ranges::copy(culprit->hosts, std::back_inserter(ends));
    return fmt::format("{} are {}, among {}", count, what, comparison_.hosts.ranges(ends));
  }

  void add_culprits(std::span<const Culprit* const> culprits) {
    const Culprit& first = *culprits.front();
    std::string message = culprits.size() == 1 ? words_of_culprit(first) : words_of_many(culprits);
    if (!first.regressions.empty()) {
      add_worse("regression", std::move(message),
                first.kind == SuspectKind::kRail
                    ? "find what changed on all hosts or on the switches, such as firmware, a kernel or other traffic"
                    : "find what changed there; 'rackgauge report OLD NEW' sets the scans side by side",
                subjects_of(culprits));
    } else if (first.newly_suspected->is_unconfirmed) {
      add(Outcome::kInconclusive, {"new-suspect", Severity::kWarning, std::move(message),
                                   "finish the scan, so that the suspect is retested", subjects_of(culprits)});
    } else {
      add_worse("new-suspect", std::move(message), "fix what the new scan's own findings report",
                subjects_of(culprits));
    }
  }

  void find_culprits() {
    // By their kind, whether no figure proves them worse, and whether they then also lack a retest.
    std::map<std::tuple<SuspectKind, bool, bool>, std::vector<const Culprit*>> alike;
    for (const auto& [key, culprit] : comparison_.culprits) {
      const bool has_no_figure = culprit.regressions.empty();
      if (has_no_figure && !is_newly_suspected(culprit)) continue;
      alike[{culprit.kind, has_no_figure, has_no_figure && culprit.newly_suspected->is_unconfirmed}].push_back(
          &culprit);
    }
    for (const auto& [key, culprits] : alike) {
      const size_t together = culprits.size() > kMostOwnFindings ? culprits.size() : 1;
      for (size_t first = 0; first < culprits.size(); first += together)
        add_culprits(std::span(culprits).subspan(first, together));
    }
  }

  void find_oversubscription() {
    const std::string remedy = "look for uplinks that are down, or for other traffic on them";
    for (const mesh::Oversubscription& rail : after_.result.oversubscription) {
      if (oversubscription_of(before_, rail.device) != nullptr) continue;
      std::vector<std::string> subjects = rail.hosts;
      subjects.insert(subjects.end(), rail.switches.begin(), rail.switches.end());
      if (!rail.device.empty()) subjects.push_back(rail.device);
      add_worse("oversubscribed",
                fmt::format("{} is oversubscribed {:.1f} to 1 now", rail.device.empty() ? "the rail" : rail.device,
                            rail.ratio),
                remedy, std::move(subjects));
    }
    for (const FigureChange& row : comparison_.oversubscription_regressions) {
      add_worse("regression", "pairs that run together are worse than before: " + change_words(row, false), remedy,
                {row.subject.device});
    }
  }

  // A scan can fail for what no figure or suspect shows, such as a node check or a rail far below its line rate.
  void find_missed_limits() {
    const MeshResult& scan = after_.result;
    if (scan.status != Status::kOk || got_worse_) return;
    std::map<std::string_view, std::set<std::string_view>> old_errors;  // The subjects of each code.
    for (const Finding& finding : before_.result.findings) {
      if (finding.severity == Severity::kError)
        old_errors[finding.code].insert(finding.subjects.begin(), finding.subjects.end());
    }
    std::set<std::string_view> of_suspects;
    for (const mesh::Suspect& suspect : scan.suspects) of_suspects.insert(name_of(mesh::kDefects, suspect.defect));
    std::set<std::string> codes;
    std::set<std::string> subjects;
    for (const Finding& finding : scan.findings) {
      if (finding.severity != Severity::kError || of_suspects.contains(finding.code)) continue;
      const auto old = old_errors.find(finding.code);
      const auto was_affected = [&](const std::string& subject) { return old->second.contains(subject); };
      if (old != old_errors.end() && std::ranges::all_of(finding.subjects, was_affected)) continue;
      codes.insert(finding.code);
      subjects.insert(finding.subjects.begin(), finding.subjects.end());
    }
    if (scan.outcome == Outcome::kFail && (!codes.empty() || before_.result.outcome == Outcome::kPass)) {
      add_worse("limit-missed",
                fmt::format("'{}' failed in a way that the old scan did not{}{}", after_.name,
                            codes.empty() ? "" : ": ", fmt::join(codes, ", ")),
                "fix what that scan's own findings report", std::vector(subjects.begin(), subjects.end()));
    } else if (scan.outcome == Outcome::kFail) {
      result_.warnings.push_back(fmt::format("'{}' did not pass, and nor did '{}'", after_.name, before_.name));
    } else if (scan.outcome == Outcome::kInconclusive && before_.result.outcome != Outcome::kInconclusive) {
      add(Outcome::kInconclusive,
          {"not-judged", Severity::kError, fmt::format("'{}' was inconclusive, and the old scan was not", after_.name),
           "fix what that scan's own findings report, and repeat the scan"});
      is_unproven_ = true;
    }
  }

  void find_broken_runs() {
    if (after_.result.status == Status::kFailed) {
      add_failure(Outcome::kFail, "run-failed", fmt::format("'{}' failed, and ended early", after_.name),
                  "fix what the result's 'error' reports, and finish or repeat the new scan");
    } else if (after_.result.status == Status::kInterrupted) {
      add_failure(Outcome::kInconclusive, "run-interrupted",
                  fmt::format("'{}' was interrupted, and ended early", after_.name), "finish or repeat the new scan");
    } else if (result_.judged == 0) {
      add_failure(Outcome::kFail, "nothing-compared",
                  fmt::format("'{}' and '{}' have no {} in common", before_.name, after_.name,
                              result_.scans->hosts_in_both == 0 ? "host" : "figure"),
                  "hosts and rails match by name, and steps by size and rate; scan the same hosts with the same flags");
    }
    if (before_.result.status != Status::kOk) {
      add_gap("broken-baseline",
              fmt::format("'{}' failed or was interrupted, so the old side is incomplete", before_.name),
              "compare with a scan that finished");
    }
  }

  void find_missing_figures() {
    std::vector<std::string> steps(result_.only_old.size());
    std::ranges::transform(result_.only_old, steps.begin(), &Subject::load_label);
    if (!steps.empty()) {
      add_gap("missing-steps",
              fmt::format("'{}' lacks what '{}' measured: {}", after_.name, before_.name, fmt::join(steps, "; ")),
              "run both with the same flags");
    }
    if (const std::vector<FigureChange> rows = rows_with(Concern::kMissing); !rows.empty()) {
      add_gap("missing-figures", "could not judge " + changes_words(rows, true),
              "measure it in both scans, or name the figures to compare with --figures");
    }
    const std::vector<uint32_t> hosts(comparison_.unmeasured.begin(), comparison_.unmeasured.end());
    if (hosts.empty()) return;
    add_gap("missing-figures",
            fmt::format("'{}' has no measurement of {} in a step in which the old scan measured them", after_.name,
                        comparison_.hosts.ranges(hosts)),
            "see that scan's own findings, and repeat it", comparison_.host_names(hosts));
  }

  void find_changed_hosts() {
    if (result_.scans->hosts_in_both == 0) return;
    if (!gone_.empty()) {
      add_gap("missing-hosts",
              fmt::format("'{}' lacks {} of the old scan: {}", after_.name, counted(gone_.size(), "rank"),
                          comparison_.hosts.ranges(gone_)),
              "scan those hosts too; if they have left for good, make this scan the baseline",
              comparison_.host_names(gone_));
    }
    if (!come_.empty()) {
      result_.add({"new-hosts", Severity::kNote,
                   fmt::format("only '{}' has {}", after_.name, comparison_.hosts.ranges(come_)),
                   "see that scan's own verdict on them, since the old scan has nothing to compare them with",
                   comparison_.host_names(come_)});
    }
  }

  std::vector<FigureChange> rows_with(Concern concern) const {
    std::vector<FigureChange> rows;
    for (const Doubt& doubt : comparison_.doubts) {
      if (doubt.concern == concern) rows.push_back(doubt.change);
    }
    return rows;
  }

  void add_doubts(Concern concern, const char* code, std::string_view cause, const char* remedy) {
    const std::vector<FigureChange> rows = rows_with(concern);
    if (rows.empty()) return;
    std::set<std::string> subjects;
    for (const FigureChange& row : rows) {
      subjects.insert(row.subject.hosts.begin(), row.subject.hosts.end());
      if (!row.subject.device.empty()) subjects.insert(row.subject.device);
    }
    add(Outcome::kInconclusive,
        {code, Severity::kError,
         fmt::format("much worse than before, but {} could account for it: {}", cause, changes_words(rows, true)),
         remedy, std::vector(subjects.begin(), subjects.end())});
  }

  void find_doubts() {
    // Beside a regression, a figure that may be worse too is no cause of its own.
    if (got_worse_) return;
    add_doubts(Concern::kBusyHost, "busy-host", "the hosts' waits for CPUs",
               "repeat the new scan while the hosts are idle");
    add_doubts(Concern::kNoisy, "noisy", "noise", "repeat the new scan, with a longer --duration");
  }

  // A scan clears a suspect only by measuring it.
  bool was_measured_again(const Culprit& culprit) const {
    const auto has_gone = [&](uint32_t host) {
      return std::ranges::binary_search(gone_, host) || comparison_.unmeasured.contains(host);
    };
    if (after_.result.status != Status::kOk || (!culprit.hosts.empty() && std::ranges::all_of(culprit.hosts, has_gone)))
      return false;
    return std::ranges::any_of(after_.paths.steps, [&](const mesh::StepPaths& step) {
      if (!mesh::is_on_rail(*culprit.old_suspects.front(), step.step.device)) return false;
      if (culprit.kind != SuspectKind::kLink || culprit.hosts.size() != 2) return true;
      // StepPair has sorted the paths by their ends.
      return std::ranges::binary_search(step.paths, std::pair(culprit.hosts.front(), culprit.hosts.back()), {},
                                        [](const mesh::PathSample& path) { return std::pair(path.from, path.to); });
    });
  }

  void note_old_suspects() {
    std::vector<const Culprit*> kept;
    std::vector<const Culprit*> cleared;
    std::vector<const Culprit*> untested;
    for (const auto& [key, culprit] : comparison_.culprits) {
      if (culprit.old_suspects.empty() || culprit.newly_suspected != nullptr || !culprit.regressions.empty()) continue;
      // The same fault may go by another name now, such as a switch in place of its uplink.
      const bool has_heir = std::ranges::any_of(comparison_.culprits, [&old = culprit](const auto& entry) {
        const Culprit& other = entry.second;
        const bool is_wider =
            other.kind <= std::min(old.kind, mesh::SuspectKind::kSwitch) || old.kind <= mesh::SuspectKind::kSwitch;
        return other.newly_suspected != nullptr && other.kind != mesh::SuspectKind::kLink && is_wider &&
               (other.hosts.empty() || std::ranges::find_first_of(other.hosts, old.hosts) != other.hosts.end());
      });
      if (has_heir) continue;
      (!culprit.new_suspects.empty() ? kept : was_measured_again(culprit) ? cleared : untested).push_back(&culprit);
    }
    const auto note = [&](const std::vector<const Culprit*>& culprits, const char* code, const char* what,
                          const char* remedy) {
      if (!culprits.empty())
        result_.add({code, Severity::kNote, fmt::format("{}: {}", what, names_of_culprits(culprits)), remedy,
                     subjects_of(culprits)});
    };
    note(kept, "still-suspect", "suspected by both scans", "fix what the new scan's own findings report");
    note(cleared, "suspect-gone", "no longer suspected", "no action is needed; any ticket for it can be closed");
    note(untested, "suspect-untested", "suspected by the old scan, and not measured in full by the new one",
         "scan it again, with --rounds all for a link");
    for (const mesh::Oversubscription& rail : before_.result.oversubscription) {
      if (oversubscription_of(after_, rail.device) != nullptr || after_.result.status != Status::kOk) continue;
      result_.add({"suspect-gone",
                   Severity::kNote,
                   fmt::format("{} is no longer oversubscribed", rail.device.empty() ? "the rail" : rail.device),
                   "check that both scans ran as many pairs at once",
                   {rail.device}});
    }
  }

  const ScanComparison& comparison_;
  const Scan& before_;
  const Scan& after_;
  CompareResult& result_;
  std::vector<uint32_t> gone_;
  std::vector<uint32_t> come_;
  std::optional<Error> failure_;
  bool got_worse_ = false;
  bool is_whole_ = true;
  bool is_unproven_ = false;
};

}  // namespace

std::optional<Error> conclude(const ScanComparison& comparison, CompareResult& result) {
  return ScanConclusion(comparison, result).draw();
}

}  // namespace rackgauge::compare
