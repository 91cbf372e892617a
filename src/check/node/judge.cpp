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

  // Returns what the draft means for the outcome.
  Outcome add(const Draft& draft) {
    const Finding bare{.code = draft.code, .subjects = draft.about.subjects};
    const bool waived = std::ranges::any_of(waivers_, [&](const Waiver& waiver) { return waiver.covers(bare); });
    const auto twin = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.waived == waived && entry.draft.code == draft.code && entry.draft.severity == draft.severity &&
             entry.draft.text == draft.text &&
             (draft.severity != Severity::kError || entry.draft.about.label == draft.about.label);
    });
    if (twin == entries_.end()) {
      entries_.push_back({draft, waived});
    } else if (twin->draft.about.label != draft.about.label) {
      twin->draft.about = twin->draft.about.with(draft.about.subjects);
      twin->draft.about.label += ", " + draft.about.label;
    }
    return waived ? Outcome::kPass : draft.outcome;
  }

  // Whether an error says that one of them is gone, which explains why its files cannot be read.
  bool blames_as_missing(const std::vector<std::string>& subjects) const {
    return std::ranges::any_of(entries_, [&](const Entry& entry) {
      const std::vector<std::string>& blamed = entry.draft.about.subjects;
      return entry.draft.code == "missing-device" && entry.draft.severity == Severity::kError &&
             std::ranges::find_first_of(blamed, subjects) != blamed.end();
    });
  }

  void store(NodeResult& result) const {
    std::vector<std::string> errors;
    std::vector<std::string> doubts;
    for (const auto& [draft, waived] : entries_) {
      const std::string& label = draft.about.label;
      const std::string message = terminal_text(label.empty() ? draft.text : label + ": " + draft.text);
      result.add({draft.code, waived ? Severity::kNote : draft.severity, message, terminal_text(draft.remedy),
                  draft.about.subjects, waived});
      if (waived || draft.outcome == Outcome::kPass) continue;
      (draft.outcome == Outcome::kFail ? errors : doubts).push_back(message);
    }
    result.outcome = !errors.empty() ? Outcome::kFail : !doubts.empty() ? Outcome::kInconclusive : Outcome::kPass;
    const auto having = [&](std::optional<Outcome> outcome) {
      std::vector<std::string> names;
      for (const CheckOutcome& check : result.checks) {
        if (check.outcome == outcome) names.push_back(check.name);
      }
      return names;
    };
    const size_t applied = result.checks.size() - having(std::nullopt).size();
    const std::vector<std::string> worst = having(result.outcome);
    result.outcome_reason =
        result.outcome == Outcome::kPass
            ? fmt::format("{} passed; the node has nothing for the other {}", counted(applied, "check"),
                          result.checks.size() - applied)
            : fmt::format("{} of {} {} ({})", worst.size(), counted(applied, "check"),
                          errors.empty() ? "could not be completed" : "failed", fmt::join(worst, ", "));
    if (result.outcome == Outcome::kPass && applied == result.checks.size())
      result.outcome_reason = fmt::format("all {} passed", counted(applied, "check"));
  }

 private:
  struct Entry {
    Draft draft;
    bool waived;
  };

  std::span<const Waiver> waivers_;
  std::vector<Entry> entries_;
};

bool needs(const Check& check, const Unread& unread) { return std::ranges::count(unread.checks, check.name) > 0; }

CheckOutcome run_check(const Check& check, const NodeResult& result, const NodeResult* baseline, Ledger& ledger) {
  bool has_unread = false;
  for (const Unread& unread : result.unread) {
    if (needs(check, unread) && unread.is_whole_probe) return {std::string(check.name), Outcome::kPass};
    has_unread |= needs(check, unread);
  }
  Findings out(result.inventory, baseline == nullptr ? nullptr : &baseline->inventory, result.baseline, has_unread);
  check.judge(out);
  if (out.drafts().empty() && !out.absence().empty()) return {std::string(check.name), std::nullopt, out.absence()};
  Outcome outcome = Outcome::kPass;
  for (const Draft& draft : out.drafts()) outcome = std::max(outcome, ledger.add(draft));
  return {std::string(check.name), outcome};
}

void charge_unread(const Unread& unread, NodeResult& result, Ledger& ledger) {
  if (ledger.blames_as_missing(unread.subjects)) return;
  const About about{unread.what,
                    unread.subjects.empty() ? std::vector{result.inventory.identity.name} : unread.subjects};
  const Outcome outcome = ledger.add({kUnreadCode, Severity::kWarning, Outcome::kInconclusive,
                                      about.with(unread.checks), unread.reason, unread.remedy});
  for (CheckOutcome& check : result.checks) {
    if (std::ranges::count(unread.checks, check.name) == 0) continue;
    if (outcome != Outcome::kPass) {
      check = {check.name, std::max(check.outcome.value_or(outcome), outcome)};
    } else if (unread.is_whole_probe) {
      check = {check.name, std::nullopt, unread.what + " was not read, and that is waived"};
    }
  }
}

}  // namespace

void judge(NodeResult& result, const NodeResult* baseline, std::span<const Waiver> waivers) {
  if (baseline != nullptr) describe_baseline(result, *baseline);
  Ledger ledger(waivers);
  for (const Check& check : all_checks()) result.checks.push_back(run_check(check, result, baseline, ledger));
  for (const Unread& unread : result.unread) charge_unread(unread, result, ledger);
  ledger.store(result);
}

}  // namespace rackgauge::node
