// What a transport found or chose, as text.
#include <set>

#include "base/safe_text.h"
#include "view/text/print.h"

namespace rackgauge {
namespace {

constexpr std::string_view kOfThePeer = "peer_";

std::string entry_text(const LinkEntries::value_type& entry) {
  const auto& [name, value] = entry;
  return terminal_text(name + ' ' + std::visit([](const auto& shown) { return fmt::to_string(shown); }, value));
}

// A line breaks only between entries.
std::string entry_lines(std::string text, const LinkEntries& entries) {
  constexpr size_t kWidth = 116;
  size_t column = text.size();
  for (const auto& entry : entries) {
    const std::string words = entry_text(entry);
    if (&entry != &entries.front()) {
      const bool fits = column + words.size() < kWidth;
      text += fits ? "; " : ";\n  ";
      column = fits ? column + 2 : 2;
    }
    text += words;
    column += words.size();
  }
  return entries.empty() ? "" : text + '\n';
}

}  // namespace

std::string link_text(const LinkEntries& link) {
  std::string text;
  for (const auto& entry : link) text.append(text.empty() ? "" : "; ").append(entry_text(entry));
  return text;
}

std::string link_lines(const LinkEntries& link) {
  const std::set<LinkEntries::value_type> all(link.begin(), link.end());
  LinkEntries alike;
  LinkEntries apart;
  for (const auto& [name, value] : link) {
    if (name.starts_with(kOfThePeer) && all.contains({name.substr(kOfThePeer.size()), value})) continue;
    (all.contains({std::string(kOfThePeer) + name, value}) ? alike : apart).emplace_back(name, value);
  }
  return entry_lines("", apart) + entry_lines("both ends: ", alike);
}

}  // namespace rackgauge
