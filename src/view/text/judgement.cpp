

#include "view/text/print.h"

namespace rackgauge {
namespace {

constexpr size_t kLineWidth = 100;

std::string outcome_line(Outcome outcome, std::string_view headline, Style style) {
  const std::string label = outcome == Outcome::kPass ? "PASS:" : outcome == Outcome::kFail ? "FAIL:" : "INCONCLUSIVE:";
  const std::string styled = outcome == Outcome::kPass   ? style.good(label)
                             : outcome == Outcome::kFail ? style.bad(label)
                                                         : style.caution(label);
  return styled + wrapped(headline.empty() ? "the file gives no reason." : terminal_text(headline) + '.', label.size());
}

std::string finding_lines(const Finding& finding, Style style) {
  const std::string label = fmt::format("{} [{}]:", finding.waived ? "waived" : name_of(kSeverities, finding.severity),
                                        terminal_text(finding.code));
  const std::string styled = finding.severity == Severity::kError     ? style.bad(label)
                             : finding.severity == Severity::kWarning ? style.caution(label)
                                                                      : label;
  constexpr std::string_view kRemedy = "  remedy:";
  return fmt::format("{}{}{}{}", styled, wrapped(terminal_text(finding.message) + '.', label.size()), kRemedy,
                     wrapped(terminal_text(finding.remedy) + '.', kRemedy.size()));
}

}  // namespace

std::string judgement_text(const Judgement& judgement, std::string_view headline, Style style) {
  std::string text = judgement.outcome ? outcome_line(*judgement.outcome, headline, style) : "";
  for (const Finding& finding : judgement.findings) text += finding_lines(finding, style);
  return text;
}

std::string wrapped(std::string_view words, size_t column) {
  std::string text;
  for (const std::string_view word : split(words, ' ')) {
    const bool fits = column + 1 + word.size() <= kLineWidth;
    text.append(fits ? " " : "\n  ").append(word);
    column = (fits ? column + 1 : 2) + word.size();
  }
  return text + '\n';
}

}  // namespace rackgauge
