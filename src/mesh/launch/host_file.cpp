#include "mesh/launch/host_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/host_list.h"
#include "base/input_file.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "mesh/launch/network.h"

namespace rackgauge::mesh {
namespace {

constexpr uint64_t kLargestHostFile = 64 * kMiB;
constexpr const char* kHostFileHint = "write a host or a range on each line, like gpu[001-016]; '#' starts a comment";

// These say how many ranks a host takes, or where they run on it. Any other key might say how to reach it.
constexpr auto kSlotKeys = std::to_array<std::string_view>(
    {"slots", "max_slots", "max-slots", "slots_max", "slots-max", "count", "cpu", "binding"});

// Blanks, commas and semicolons separate words, except within brackets and around '='. Spreadsheets add quotes.
std::vector<std::string> words_of_host_line(std::string_view line) {
  std::vector<std::string> words;
  bool is_in_brackets = false;
  bool is_parted = true;
  for (const char letter : line) {
    is_in_brackets = letter == '[' || (is_in_brackets && letter != ']');
    if (!is_in_brackets && std::string_view(" \t,;\"").find(letter) != std::string_view::npos) {
      is_parted = true;
      continue;
    }
    if (words.empty() || (is_parted && letter != '=' && !words.back().ends_with('='))) words.emplace_back();
    words.back() += letter;
    is_parted = false;
  }
  return words;
}

void add_hosts_of_line(std::string_view line, std::vector<std::string>& hosts) {
  const size_t first = hosts.size();
  for (const std::string& word : words_of_host_line(line.substr(0, line.find('#')))) {
    const std::string shown = fmt::format("'{:.80}'", terminal_text(word));
    const bool follows_a_host = hosts.size() > first;
    if (const size_t equals = word.find('='); equals != std::string::npos) {
      if (follows_a_host && std::ranges::count(kSlotKeys, to_lower(word.substr(0, equals))) > 0) continue;
      throw usage_error(shown + " is neither a host nor a count of slots", kHostFileHint);
    }
    if (parse_number<uint64_t>(word)) {
      if (follows_a_host) continue;
      throw usage_error(shown + " is a number, not a host", kHostFileHint);
    }
    if (word.find('@') != std::string::npos)
      throw usage_error(shown + " names a user or a queue", "give only the host; a user goes in ~/.ssh/config");
    std::string_view names = word;
    if (const size_t colon = word.find(':'); colon != std::string::npos && colon > 0) {
      if (parse_number<uint64_t>(names.substr(colon + 1))) names = names.substr(0, colon);
    }
    std::ranges::move(expand_host_list(names, kMostListedHosts - hosts.size()), std::back_inserter(hosts));
    if (hosts.size() > first && parse_ipv4(hosts[first]).has_value() != parse_ipv4(hosts.back()).has_value())
      throw usage_error("an address and a name are on one line, and they may be the same host",
                        "keep only one of the columns");
  }
}

}  // namespace

std::vector<std::string> parse_host_file(std::string_view text) {
  std::vector<std::string> hosts;
  for (size_t number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    try {
      add_hosts_of_line(text.substr(0, end), hosts);
    } catch (const Error& error) {
      throw usage_error(fmt::format("line {}: {}", number, error.what()), error.hint());
    }
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  return hosts;
}

std::vector<std::string> read_hosts(std::string_view typed) {
  if (!typed.starts_with('@')) return expand_host_list(typed);
  try {
    return parse_host_file(read_text_file(typed.substr(1), kLargestHostFile));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    throw usage_error(fmt::format("'{}' {}", terminal_text(typed.substr(1)), error.what()),
                      error.hint().empty() ? kHostFileHint : error.hint());
  }
}

}  // namespace rackgauge::mesh
