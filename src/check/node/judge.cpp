#include "check/node/judge.h"

#include <fmt/format.h>

#include "base/safe_text.h"
#include "check/node/registry.h"

namespace rackgauge::node {
namespace {

// Host names are reused and changed, so the hardware's own numbers come first.
bool is_same_node(const Inventory& now, const Inventory& then) {
  if (!now.identity.serial.empty() && !then.identity.serial.empty() && now.identity.serial != then.identity.serial)
    return false;
  bool has_guids = false;
  for (const Adapter& adapter : now.adapters) {
    const Adapter* const before = then.adapter(adapter.name);
    if (before == nullptr || adapter.guid.empty() || before->guid.empty()) continue;
    if (adapter.guid == before->guid) return true;
    has_guids = true;
  }
  const bool has_serials = !now.identity.serial.empty() && !then.identity.serial.empty();
  return (has_serials || !has_guids) && now.identity.name == then.identity.name;
}

void describe_baseline(NodeResult& result, const NodeResult& baseline) {
  BaselineInfo& info = result.baseline ? *result.baseline : result.baseline.emplace();
  info.host = baseline.inventory.identity.name;
  info.is_same_node = is_same_node(result.inventory, baseline.inventory);
  if (result.checked_unix_s && baseline.checked_unix_s)
    info.age_s =
        std::max(static_cast<double>(*result.checked_unix_s) - static_cast<double>(*baseline.checked_unix_s), 0.0);
}

// Turns drafts into the result's findings.
class Ledger {
 public:
  explicit Ledger(std::span<const Waiver> waivers) : waivers_(waivers) {}

  bool is_waived(const Draft& draft) const {
    return std::ranges::any_of(waivers_, [&](auto& waiver) { return waiver.covers(draft.code, draft.about.subjects); });
  }

  // Returns what the draft means for the outcome.
  Outcome add(Draft draft) {
    const bool waived = is_waived(draft);
    const Outcome outcome = waived ? Outcome::kPass : draft.outcome;
    draft.about = draft.about.with(draft.about.affected);
    const auto twin = std::ranges::find_if(entries_, [&](const Entry& entry) {
      const Draft& other = entry.draft;
      return entry.waived == waived && other.code == draft.code && other.severity == draft.severity &&
             other.text == draft.text && (draft.severity != Severity::kError || other.about.label == draft.about.label);
    });
    if (twin == entries_.end()) {
      entries_.push_back({std::move(draft), waived});
    } else {
      About& joined = twin->draft.about;
      joined = joined.with(draft.about.subjects);
      if (joined.label != draft.about.label) joined.label += ", " + draft.about.label;
    }
    return outcome;
  }

  // Whether an error says that one of them is gone, which explains why its files cannot be read.
  bool blames_as_missing(const std::vector<std::string>& subjects) const {
    return std::ranges::any_of(entries_, [&](const Entry& entry) {
      const std::vector<std::string>& blamed = entry.draft.about.subjects;
      return entry.draft.code == "missing-device" && entry.draft.severity == Severity::kError &&
             std::ranges::find_first_of(blamed, subjects) != blamed.end();
    });
  }

  void store(Judgement& judgement) const {
    judgement.outcome = Outcome::kPass;
    for (const auto& [draft, waived] : entries_) {
      const std::string& label = draft.about.label;
      judgement.add({draft.code, waived ? Severity::kNote : draft.severity,
                     terminal_text(label.empty() ? draft.text : label + ": " + draft.text), terminal_text(draft.remedy),
                     draft.about.subjects, waived});
      if (!waived) judgement.outcome = std::max(judgement.outcome, std::optional(draft.outcome));
    }
  }

 private:
  struct Entry {
    Draft draft;
    bool waived;
  };

  std::span<const Waiver> waivers_;
  std::vector<Entry> entries_;
};

// An unread file can be waived by the names of the checks that needed it, too.
Draft draft_of(const Unread& unread, const Inventory& node) {
  const About about{unread.what, unread.subjects.empty() ? std::vector{node.identity.name} : unread.subjects};
  return {kUnreadCode,   Severity::kWarning, Outcome::kInconclusive, about.with(unread.checks),
          unread.reason, unread.remedy};
}

CheckOutcome run_check(const Check& check, const NodeResult& result, const NodeResult* baseline, Ledger& ledger) {
  bool has_unread = false;
  for (const Unread& unread : result.unread) {
    if (std::ranges::count(unread.checks, check.name) == 0) continue;
    if (unread.is_whole_probe) return {std::string(check.name), std::nullopt, unread.what + " was not read"};
    // A check holds back its blame beside what is unread, and one waiver must not hide other faults that way.
    has_unread |= !ledger.is_waived(draft_of(unread, result.inventory));
  }
  Findings out(result.inventory, baseline == nullptr ? nullptr : &baseline->inventory, result.baseline, has_unread);
  check.judge(out);
  if (out.drafts().empty() && !out.absence().empty()) return {std::string(check.name), std::nullopt, out.absence()};
  Outcome outcome = Outcome::kPass;
  for (const Draft& draft : out.drafts()) outcome = std::max(outcome, ledger.add(draft));
  return {std::string(check.name), outcome};
}

void charge_unread(const Unread& unread, NodeResult& result, Ledger& ledger) {
  if (ledger.blames_as_missing(unread.subjects) || ledger.add(draft_of(unread, result.inventory)) == Outcome::kPass)
    return;
  for (CheckOutcome& check : result.checks) {
    if (std::ranges::count(unread.checks, check.name) > 0)
      check = {check.name, std::max(check.outcome, std::optional(Outcome::kInconclusive))};
  }
}

// What the baseline could check must not vanish unnoticed. A check that fails may explain why, and then stands alone.
void require_checks_of(const NodeResult& baseline, NodeResult& result, Ledger& ledger) {
  if (std::ranges::count(result.checks, Outcome::kFail, &CheckOutcome::outcome) > 0 ||
      baseline.inventory.is_copy != result.inventory.is_copy)
    return;
  for (CheckOutcome& check : result.checks) {
    const auto before = std::ranges::find(baseline.checks, check.name, &CheckOutcome::name);
    const auto needs = [&](const Unread& unread) { return std::ranges::count(unread.checks, check.name) > 0; };
    if (check.outcome || before == baseline.checks.end() || before->outcome != Outcome::kPass ||
        std::ranges::any_of(result.unread, needs))
      continue;
    const Outcome outcome =
        ledger.add({kUnreadCode, Severity::kWarning, Outcome::kInconclusive, About{check.name, {check.name}},
                    "the baseline passed this check, but here " + check.reason,
                    "see dmesg for a missing driver; if the node was changed on purpose, save a new baseline"});
    if (outcome != Outcome::kPass) check = {check.name, outcome};
  }
}

std::string reason_of_outcome(const NodeResult& result) {
  std::vector<std::string> deciding;
  size_t applied = 0;
  for (const CheckOutcome& check : result.checks) {
    applied += check.outcome ? 1 : 0;
    if (check.outcome == result.outcome) deciding.push_back(check.name);
  }
  if (result.outcome != Outcome::kPass) {
    return fmt::format("{} of {} {} ({})", deciding.size(), counted(applied, "check"),
                       result.outcome == Outcome::kFail ? "failed" : "could not be completed",
                       fmt::join(deciding, ", "));
  }
  const auto waived = std::ranges::count(result.findings, true, &Finding::waived);
  return fmt::format("no fault in the {} that this node's hardware needs{}", counted(applied, "check"),
                     waived == 0 ? "" : fmt::format(", with {} waived", counted(waived, "finding")));
}

}  // namespace

void judge(NodeResult& result, const NodeResult* baseline, std::span<const Waiver> waivers) {
  if (baseline != nullptr) describe_baseline(result, *baseline);
  Ledger ledger(waivers);
  for (const Check& check : all_checks()) result.checks.push_back(run_check(check, result, baseline, ledger));
  for (const Unread& unread : result.unread) charge_unread(unread, result, ledger);
  if (baseline != nullptr) require_checks_of(*baseline, result, ledger);
  ledger.store(result);
  result.outcome_reason = reason_of_outcome(result);
}

}  // namespace rackgauge::node
