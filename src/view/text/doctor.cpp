#include "view/text/doctor.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/names.h"
#include "base/version.h"

namespace rackgauge {
namespace {

using State = CheckResult::State;

constexpr auto kStates =
    std::to_array<Named<State>>({{"ok", State::kOk}, {"warning", State::kWarning}, {"failed", State::kFailed}});

std::string state_cell(State state, Style style) {
  const std::string text = fmt::format("{:<7}", name_of(kStates, state));
  if (state == State::kOk) return style.good(text);
  return state == State::kWarning ? style.caution(text) : style.bad(text);
}

}  // namespace

bool any_failed(std::span<const CheckResult> results) {
  return std::ranges::any_of(results, [](const CheckResult& result) { return result.state == State::kFailed; });
}

std::string doctor_table(std::span<const CheckResult> results, Style style) {
  std::string text;
  for (const CheckResult& result : results) {
    text += fmt::format("{} {:<15} {}\n", state_cell(result.state, style), result.name, result.detail);
    if (!result.remedy.empty()) text += fmt::format("{:<23} remedy: {}\n", "", result.remedy);
  }
  return text;
}

std::string doctor_json(std::span<const CheckResult> results) {
  using Json = nlohmann::ordered_json;
  Json checks = Json::array();
  for (const CheckResult& result : results) {
    checks.push_back({{"name", result.name},
                      {"state", name_of(kStates, result.state)},
                      {"detail", result.detail},
                      {"remedy", result.remedy.empty() ? Json() : Json(result.remedy)}});
  }
  const Json document = {{"schema", "rackgauge.doctor/1"},
                         {"status", any_failed(results) ? "failed" : "ok"},
                         {"version", kVersionText},
                         {"checks", checks}};
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace rackgauge
