#include "check/node/schedulers/headline.h"

#include <fmt/format.h>

#include "base/safe_text.h"
#include "check/node/registry.h"

namespace rackgauge::node {
namespace {

constexpr size_t kMostSubjectsInAHeadline = 2;

std::vector<const Finding*> causes_of_outcome(const NodeResult& result) {
  std::vector<const Finding*> causes;
  for (const Finding& finding : result.findings) {
    if (finding.waived) continue;
    if (result.outcome == Outcome::kFail ? finding.severity == Severity::kError : finding.code == kUnreadCode)
      causes.push_back(&finding);
  }
  return causes;
}

std::string code_and_subjects(const Finding& finding, std::string_view host) {
  // The subjects of what is unread include the names of checks, and its message has the path.
  if (finding.code == kUnreadCode) return finding.code;
  std::string text = finding.code;
  size_t shown = 0;
  for (const std::string& subject : finding.subjects) {
    if (subject != host && finding.message.find(subject) == std::string::npos && shown++ < kMostSubjectsInAHeadline)
      text += ' ' + subject;
  }
  return text;
}

}  // namespace

std::string fitted_line(std::string_view text, size_t most_bytes) {
  constexpr std::string_view kEllipsis = "...";
  std::string line = terminal_text(text);
  if (line.size() <= most_bytes) return line;
  size_t end = most_bytes - std::min(most_bytes, kEllipsis.size());
  const auto continues_a_character = [](unsigned char byte) { return (byte & 0xc0U) == 0x80; };
  while (end > 0 && continues_a_character(line[end])) --end;
  line.resize(end);
  return line.append(kEllipsis.substr(0, most_bytes));
}

std::string headline(const NodeResult& result, size_t most_bytes) {
  const std::vector<const Finding*> causes = causes_of_outcome(result);
  if (causes.empty()) return fitted_line(result.outcome_reason, most_bytes);
  const Finding& worst = *causes.front();
  const std::string more = causes.size() > 1 ? fmt::format(" (+{} more)", causes.size() - 1) : "";
  const std::string text =
      fmt::format("{}: {}", code_and_subjects(worst, result.inventory.identity.name), worst.message);
  return fitted_line(text, most_bytes - more.size()) + more;
}

}  // namespace rackgauge::node
