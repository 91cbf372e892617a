#include "cpu/events/syntax.h"

#include <algorithm>

#include "base/safe_text.h"

namespace rackgauge::cpu {
namespace {

constexpr std::string_view kModifierLetters = "ukhUKGHIpPDeWSbR";
constexpr const char* kForms = "write events like cycles:u,{r00c0,cpu/event=0x76/k},sched:sched_switch";
constexpr size_t kMostEvents = 100'000;

Error malformed(std::string_view text, std::string_view fault) {
  return usage_error(fmt::format("'{:.200}' {}", terminal_text(text), fault), kForms);
}

// At the commas that are outside slashes and braces.
std::vector<std::string_view> split_items(std::string_view list) {
  std::vector<std::string_view> items;
  bool in_slashes = false;
  bool in_braces = false;
  size_t start = 0;
  for (size_t at = 0; at < list.size(); ++at) {
    if (list[at] == '/') in_slashes = !in_slashes;
    if (list[at] == '{' || list[at] == '}') {
      if (in_braces != (list[at] == '}')) throw malformed(list, "has a brace out of place");
      in_braces = !in_braces;
    }
    if (list[at] == ',' && !in_slashes && !in_braces) {
      items.push_back(trim(list.substr(start, at - start)));
      start = at + 1;
    }
  }
  if (in_slashes || in_braces) throw malformed(list, in_slashes ? "lacks a closing slash" : "lacks a closing brace");
  items.push_back(trim(list.substr(start)));
  std::erase(items, "");
  if (items.empty() || items.size() > kMostEvents) throw malformed(list, "names no event, or over 100,000");
  return items;
}

bool is_modifiers(std::string_view text) {
  return !text.empty() && text.find_first_not_of(kModifierLetters) == std::string_view::npos;
}

std::string with_modifiers(std::string_view event, std::string_view letters) {
  const size_t mark = event.find_last_of(":/");
  const bool takes_more =
      mark != std::string_view::npos && (event[mark] == '/' || is_modifiers(event.substr(mark + 1)));
  return fmt::format("{}{}{}", event, letters.empty() || takes_more ? "" : ":", letters);
}

}  // namespace

void Modifiers::add(std::string_view letters) {
  if (!letters.empty() && !is_modifiers(letters)) {
    throw usage_error(
        fmt::format("'{:.80}' is not made of modifiers", terminal_text(letters)),
        "use u (user), k (kernel), h (hypervisor), G (guest), H (host), I (not idle), D (pinned) or e (exclusive)");
  }
  const auto has = [&](std::string_view any) { return letters.find_first_of(any) != std::string_view::npos; };
  user |= has("uU");
  kernel |= has("kK");
  hypervisor |= has("h");
  guest |= has("G");
  host |= has("H");
  not_idle |= has("I");
  pinned |= has("D");
  exclusive |= has("e");
  retire_latency |= has("R");
  // p, P, S and b say how to sample or read, and W lets a group be split, which ours always may.
}

std::vector<std::vector<std::string>> split_event_list(std::string_view list) {
  std::vector<std::vector<std::string>> items;
  for (const std::string_view item : split_items(list)) {
    std::vector<std::string>& events = items.emplace_back();
    const size_t open = item.find('{');
    if (open == std::string_view::npos) {
      events.emplace_back(item);
      continue;
    }
    const size_t close = item.find('}');
    std::string_view letters = item.substr(close + 1);
    if (letters.starts_with(':')) letters.remove_prefix(1);
    Modifiers().add(letters);
    for (const std::string_view event : split_items(item.substr(open + 1, close - open - 1)))
      events.push_back(with_modifiers(event, letters));
  }
  return items;
}

EventText EventText::parse(std::string_view text) {
  EventText parsed;
  const std::vector<std::string_view> parts = split(text, '/');
  if (parts.size() == 3) {
    parsed.head = parts[0];
    parsed.terms = parse_terms(parts[1]);
    parsed.modifiers.add(parts[2].substr(parts[2].starts_with(':') ? 1 : 0));
  } else if (parts.size() == 1) {
    std::string_view head = parts[0];
    for (size_t colon = 0;
         (colon = head.rfind(':')) != std::string_view::npos && is_modifiers(head.substr(colon + 1));) {
      parsed.modifiers.add(head.substr(colon + 1));
      head = head.substr(0, colon);
    }
    parsed.head = head;
  }
  if (parsed.head.empty()) throw malformed(text, "is not an event");
  return parsed;
}

}  // namespace rackgauge::cpu
