#include "view/text/print.h"
#include "view/text/text_table.h"

namespace rackgauge {
namespace {

std::string state_cell(CheckResult::State state, Style style) {
  const std::string text(name_of(kCheckStates, state));
  if (state == CheckResult::State::kOk) return style.good(text);
  return state == CheckResult::State::kFailed ? style.bad(text) : style.caution(text);
}

}  // namespace

void print(const DoctorResult& result, Terminal& terminal) {
  const TextTable table({{.width = 7}, {.width = 15}, {}}, 0, 1);
  for (const CheckResult& check : result.checks) {
    terminal.print(
        table.line({state_cell(check.state, terminal.style), terminal_text(check.name), terminal_text(check.detail)}));
    if (!check.remedy.empty()) terminal.print(table.line({"", "", "remedy: " + terminal_text(check.remedy)}));
  }
}

}  // namespace rackgauge
