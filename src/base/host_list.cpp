#include "base/host_list.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/error.h"
#include "base/safe_text.h"
#include "base/text.h"

namespace rackgauge {
namespace {

constexpr std::string_view kDecimalDigits = "0123456789";
constexpr std::string_view kHostSeparators = ", \t\r\n";
constexpr size_t kLongestHostName = 255;
constexpr size_t kMostDigitsInARange = 18;

Error host_list_error(std::string_view item, std::string_view fault) {
  return usage_error(fmt::format("'{:.80}' {}", terminal_text(item), fault),
                     "write hosts like gpu[001-016,020],login1");
}

Error too_many_hosts(std::string_view item) {
  return host_list_error(item, fmt::format("takes the list over the limit of {} names", kMostListedHosts));
}

// No name may pass for an option of ssh or of a launcher, or mean anything to a shell.
bool is_host_name(std::string_view name) {
  return name.size() <= kLongestHostName && !name.starts_with('-') &&
         std::ranges::all_of(name, is_letter_of_a_host_name);
}

// `ranges` is what stands between a pair of brackets of `item`.
std::vector<std::string> numbers_in(std::string_view ranges, std::string_view item, size_t most) {
  std::vector<std::string> numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const std::vector<std::string_view> ends = split(range, '-');
    const std::optional<uint64_t> first = parse_number<uint64_t>(ends.front());
    const std::optional<uint64_t> last = parse_number<uint64_t>(ends.back());
    if (ends.size() > 2 || !first || !last || std::max(ends.front().size(), ends.back().size()) > kMostDigitsInARange)
      throw host_list_error(item, "has a range that is not numeric");
    if (*first > *last) throw host_list_error(item, "has a range that runs backwards");
    if (*last - *first >= most - numbers.size()) throw too_many_hosts(item);
    for (uint64_t number = *first; number <= *last; ++number)
      numbers.push_back(fmt::format("{:0{}}", number, ends.front().size()));
  }
  return numbers;
}

std::vector<std::string> names_in(std::string_view item, size_t most) {
  std::vector<std::string> names = {""};
  for (std::string_view rest = item; !rest.empty();) {
    const size_t open = std::min(rest.find('['), rest.size());
    const size_t close = std::min(rest.find(']', open), rest.size());
    if (open < rest.size() && close == rest.size()) throw host_list_error(item, "has no closing bracket");
    const std::vector<std::string> numbers = open == rest.size()
                                                 ? std::vector<std::string>{""}
                                                 : numbers_in(rest.substr(open + 1, close - open - 1), item, most);
    if (names.size() * numbers.size() > most) throw too_many_hosts(item);
    for (const std::string& start : std::exchange(names, {})) {
      for (const std::string& number : numbers) {
        if (!is_host_name(names.emplace_back(fmt::format("{}{}{}", start, rest.substr(0, open), number))))
          throw host_list_error(item, "is not the name of a host");
      }
    }
    rest.remove_prefix(std::min(close + 1, rest.size()));
  }
  return names;
}

// Where the number that a range can stand for begins and ends. Both are the name's end if it has none.
std::pair<size_t, size_t> place_of_number(std::string_view host, RangeStyle style) {
  const std::string_view part = style == RangeStyle::kSlurm ? host : short_host_name(host);
  const size_t end = part.find_last_of(kDecimalDigits) + 1;
  const size_t begin = part.substr(0, end).find_last_not_of(kDecimalDigits) + 1;
  if (end == 0 || end - begin > kMostDigitsInARange || (style == RangeStyle::kSlurm && end < host.size()))
    return {host.size(), host.size()};
  return {begin, end};
}

// `numbers` are the widths and values.
std::string ranges_of(const std::set<std::pair<size_t, uint64_t>>& numbers) {
  std::vector<std::string> ranges;
  for (auto first = numbers.begin(); first != numbers.end();) {
    const auto spelt = [width = first->first](uint64_t number) { return fmt::format("{:0{}}", number, width); };
    const uint64_t lowest = first->second;
    uint64_t highest = lowest;
    for (++first; first != numbers.end() && *first == std::pair(spelt(highest + 1).size(), highest + 1); ++first)
      ++highest;
    ranges.push_back(highest == lowest ? spelt(lowest) : spelt(lowest) + '-' + spelt(highest));
  }
  return fmt::format(fmt::runtime(numbers.size() == 1 ? "{}" : "[{}]"), fmt::join(ranges, ","));
}

}  // namespace

std::vector<std::string> expand_host_list(std::string_view text, size_t most) {
  std::vector<std::string> hosts;
  size_t start = 0;
  bool is_in_brackets = false;
  for (size_t end = 0; end <= text.size(); ++end) {
    if (end < text.size()) {
      is_in_brackets = text[end] == '[' || (is_in_brackets && text[end] != ']');
      if (is_in_brackets || kHostSeparators.find(text[end]) == std::string_view::npos) continue;
    }
    if (end > start)
      std::ranges::move(names_in(text.substr(start, end - start), most - hosts.size()), std::back_inserter(hosts));
    start = end + 1;
  }
  return hosts;
}

std::string host_ranges(std::span<const std::string> hosts, RangeStyle style) {
  // By the text before and after the number, and whether there is one.
  std::map<std::tuple<std::string_view, std::string_view, bool>, std::set<std::pair<size_t, uint64_t>>> families;
  for (const std::string_view host : hosts) {
    const auto [begin, end] = place_of_number(host, style);
    auto& numbers = families[{host.substr(0, begin), host.substr(end), begin < end}];
    if (begin < end) numbers.emplace(end - begin, parse_number<uint64_t>(host.substr(begin, end - begin)).value_or(0));
  }
  std::vector<std::string> items;
  items.reserve(families.size());
  for (const auto& [text, numbers] : families)
    items.push_back(fmt::format("{}{}{}", get<0>(text), numbers.empty() ? "" : ranges_of(numbers), get<1>(text)));
  return fmt::to_string(fmt::join(items, ","));
}

std::string_view short_host_name(std::string_view host) {
  const bool is_address = host.find_first_not_of("0123456789.") == std::string_view::npos;
  return is_address ? host : host.substr(0, host.find('.'));
}

}  // namespace rackgauge
