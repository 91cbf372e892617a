// Lists of hosts with ranges, as Slurm and pdsh have them: "gpu[001-128],login1".
#pragma once

#include <cctype>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rackgauge {

inline constexpr size_t kMostListedHosts = 262'144;

inline bool is_letter_of_a_host_name(unsigned char letter) {
  return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
}

// The names, in their order and with any repeats. Commas and blanks part them, and a name may have several ranges.
// The first number of a range gives its least width. Throws a usage error for a bad range, for a character that no
// host's name has, or for more than `most` names.
std::vector<std::string> expand_host_list(std::string_view text, size_t most = kMostListedHosts);

enum class RangeStyle {
  kSlurm,     // A range only ends a name, which every release of Slurm reads.
  kShortest,  // Text may follow it: "gpu[1-4]-ib.example.com".
};

// Each host once, sorted, with commas between and no blanks.
std::string host_ranges(std::span<const std::string> hosts, RangeStyle style);

// Without its domain, as `hostname -s` has it. An address stays whole.
std::string_view short_host_name(std::string_view host);

}  // namespace rackgauge
