#include "report/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/names.h"
#include "base/version.h"

namespace rackgauge {
namespace {

using State = Finding::State;

constexpr auto kStates =
    std::to_array<Named<State>>({{"ok", State::kOk}, {"warning", State::kWarning}, {"failed", State::kFailed}});

std::string state_cell(State state, Style style) {
  const std::string text = fmt::format("{:<7}", name_of(kStates, state));
  if (state == State::kOk) return style.good(text);
  return state == State::kWarning ? style.caution(text) : style.bad(text);
}

}  // namespace

bool any_failed(std::span<const Finding> findings) {
  return std::ranges::any_of(findings, [](const Finding& finding) { return finding.state == State::kFailed; });
}

std::string findings_table(std::span<const Finding> findings, Style style) {
  std::string text;
  for (const Finding& finding : findings) {
    text += fmt::format("{} {:<15} {}\n", state_cell(finding.state, style), finding.name, finding.detail);
    if (!finding.remedy.empty()) text += fmt::format("{:<23} remedy: {}\n", "", finding.remedy);
  }
  return text;
}

std::string findings_json(std::span<const Finding> findings) {
  using Json = nlohmann::ordered_json;
  Json checks = Json::array();
  for (const Finding& finding : findings) {
    checks.push_back({{"name", finding.name},
                      {"state", name_of(kStates, finding.state)},
                      {"detail", finding.detail},
                      {"remedy", finding.remedy.empty() ? Json() : Json(finding.remedy)}});
  }
  const Json document = {{"schema", "rackgauge.doctor/1"},
                         {"status", any_failed(findings) ? "failed" : "ok"},
                         {"version", kVersionText},
                         {"checks", checks}};
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace rackgauge
