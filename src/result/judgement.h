// What a command concludes from its measurements: the `outcome` and `findings` of its JSON.
#pragma once

#include <algorithm>
#include <array>

#include "base/json/fields.h"
#include "base/names.h"

namespace rackgauge {

// From best to worst, so that std::max combines the outcomes of parts.
enum class Outcome { kPass, kInconclusive, kFail };

inline constexpr auto kOutcomes = std::to_array<Named<Outcome>>(
    {{"pass", Outcome::kPass}, {"inconclusive", Outcome::kInconclusive}, {"fail", Outcome::kFail}});
constexpr const auto& names_of(Outcome) { return kOutcomes; }

// An error stands against a pass, a warning qualifies the figures, and a note is only for information.
enum class Severity { kError, kWarning, kNote };

inline constexpr auto kSeverities = std::to_array<Named<Severity>>(
    {{"error", Severity::kError}, {"warning", Severity::kWarning}, {"note", Severity::kNote}});
constexpr const auto& names_of(Severity) { return kSeverities; }

// One cause. Its message and remedy start in lower case and have no final full stop, like an Error's.
struct Finding {
  std::string code;  // Stable, for scripts: "loss", "rail-down".
  Severity severity = Severity::kError;
  std::string message;
  std::string remedy;
  std::vector<std::string> subjects;  // Every host, adapter name and PCI address that it affects.
  bool waived = false;                // The site accepts it, so it is only a note.
  RACKGAUGE_FIELDS(code, open_ended(severity), message, remedy, subjects, if_set(waived))
};

struct Judgement {
  // Keeps the findings in order of severity, and otherwise in the order in which they were added.
  void add(Finding finding) {
    const auto place = std::ranges::upper_bound(findings, finding.severity, {}, &Finding::severity);
    findings.insert(place, std::move(finding));
  }
  // The finding with that code, or null.
  const Finding* find(std::string_view code) const {
    const auto found = std::ranges::find(findings, code, &Finding::code);
    return found == findings.end() ? nullptr : &*found;
  }

  std::optional<Outcome> outcome;  // None where nothing was asked to be judged.
  std::vector<Finding> findings;
  RACKGAUGE_FIELDS(outcome, findings)
};

}  // namespace rackgauge
