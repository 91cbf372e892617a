#include "check/node/findings.h"

#include <fmt/format.h>

namespace rackgauge::node {

About About::with(const std::vector<std::string>& more) const {
  About wider = *this;
  for (const std::string& subject : more) {
    if (!subject.empty() && std::ranges::count(wider.subjects, subject) == 0) wider.subjects.push_back(subject);
  }
  return wider;
}

About About::affecting(const std::vector<std::string>& others) const {
  About wider = *this;
  wider.affected.insert(wider.affected.end(), others.begin(), others.end());
  return wider;
}

void Findings::error(std::string code, About about, std::string text, std::string remedy) {
  drafts_.push_back(
      {std::move(code), Severity::kError, Outcome::kFail, std::move(about), std::move(text), std::move(remedy)});
}

void Findings::warning(std::string code, About about, std::string text, std::string remedy) {
  drafts_.push_back(
      {std::move(code), Severity::kWarning, Outcome::kPass, std::move(about), std::move(text), std::move(remedy)});
}

void Findings::note(std::string code, About about, std::string text, std::string remedy) {
  warning(std::move(code), std::move(about), std::move(text), std::move(remedy));
  drafts_.back().severity = Severity::kNote;
}

void Findings::undecided(std::string code, About about, std::string text, std::string remedy) {
  warning(std::move(code), std::move(about), std::move(text), std::move(remedy));
  drafts_.back().outcome = Outcome::kInconclusive;
}

void Findings::counters(std::string code, About about, std::span<const CounterRule> rules, const Counters& now,
                        const Counters* before, std::string remedy) {
  constexpr double kSecondsInAnHour = 3600;
  std::vector<std::string> rises;
  std::vector<std::string> totals;
  bool is_too_fast = false;
  for (const CounterRule& rule : rules) {
    const auto found = now.find(rule.name);
    if (found == now.end()) continue;
    const uint64_t count = found->second;
    const bool is_full = count == rule.ceiling;
    const bool has_history = before != nullptr && before->contains(rule.name);
    // A counter that has fallen was reset, so all of its count is new.
    const uint64_t rise = !has_history ? 0 : count - (count >= before->at(rule.name) ? before->at(rule.name) : 0);
    if (rise > 0) {
      rises.push_back(fmt::format("{} rose by {}{}", rule.name, rise, is_full ? " or more" : ""));
      is_too_fast |=
          is_full || (rise >= rule.least && static_cast<double>(rise) > rule.per_hour * age_s_ / kSecondsInAnHour);
    } else if (is_full) {
      totals.push_back(fmt::format("{} is at its ceiling of {}, so it cannot count further errors", rule.name, count));
    } else if (!has_history && count > rule.harmless_total) {
      totals.push_back(fmt::format("{} is {}", rule.name, count));
    }
  }
  if (!rises.empty()) {
    const std::string text = fmt::format("since the baseline, {}", fmt::join(rises, " and "));
    if (is_too_fast) return error(std::move(code), std::move(about), text, std::move(remedy));
    warning(std::move(code), std::move(about), text, "if the count keeps rising, " + remedy);
  } else if (!totals.empty()) {
    warning(
        std::move(code), std::move(about), fmt::format("{}; these errors may be old", fmt::join(totals, " and ")),
        "save this result with --json, and check again later with that file as --baseline; if the count has risen, " +
            remedy);
  }
}

About Findings::function(const std::string& address) const {
  std::vector<std::string> names;
  for (const Adapter& device : node.adapters) {
    if (device.pci == address) names.push_back(device.name);
  }
  if (!names.empty()) return About{fmt::format("{} ({})", names.front(), address), names}.with({address});
  const PciFunction* const found = node.function(address);
  const PciRole role = found == nullptr ? PciRole::kOther : found->role;
  const char* const kind = role == PciRole::kGpu        ? "GPU"
                           : role == PciRole::kAdapter  ? "adapter"
                           : role == PciRole::kNvSwitch ? "NVSwitch"
                           : role == PciRole::kBridge   ? "PCIe port"
                                                        : "device";
  return {fmt::format("{} {}", kind, address), {address}};
}

About Findings::adapter(const Adapter& device) const { return About{device.name, {device.name}}.with({device.pci}); }

About Findings::port(const Adapter& device, const AdapterPort& one) const {
  About about = adapter(device).with({one.interface});
  if (device.ports.size() > 1) about.label += fmt::format(" port {}", one.number);
  return about;
}

}  // namespace rackgauge::node
