#include <cctype>

#include "compare/side.h"

namespace rackgauge::compare {
namespace {

// The first row whose words are in the name decides.
constexpr auto kDirections = std::to_array<Named<Better>>({
    {"hz", Better::kUnknown},
    {"ipc", Better::kHigher},
    {"instructions per cycle", Better::kHigher},
    {"insn per cycle", Better::kHigher},
    {"mips", Better::kHigher},
    {"flops", Better::kHigher},
    {"gflops", Better::kHigher},
    {"retiring", Better::kHigher},
    {"hit ratio", Better::kHigher},
    {"hit rate", Better::kHigher},
    {"mpki", Better::kLower},
    {"miss", Better::kLower},
    {"misses", Better::kLower},
    {"cpi", Better::kLower},
    {"bound", Better::kLower},
    {"bad speculation", Better::kLower},
    {"frontend bandwidth", Better::kLower},
    {"latency", Better::kLower},
    {"stall", Better::kLower},
    {"stalls", Better::kLower},
    {"contention", Better::kLower},
    {"store forward blocks", Better::kLower},
    {"system calls", Better::kLower},
    {"sched sleep", Better::kUnknown},
    {"ns", Better::kLower},
    {"cpu clock", Better::kLower},
    {"task clock", Better::kLower},
    {"per", Better::kUnknown},
    {"cycles", Better::kLower},
    {"instructions", Better::kLower},
});

constexpr std::array kRareEvents = {"faults", "switches", "migrations", "cs"};

// " l1 dcache load misses u " for "L1-dcache-load-misses:u".
std::string words_of(std::string_view name) {
  std::string words = ' ' + to_lower(name) + ' ';
  std::ranges::replace_if(
      words, [](unsigned char letter) { return std::isalnum(letter) == 0; }, ' ');
  return words;
}

bool has(const std::string& words, std::string_view wanted) {
  return words.find(fmt::format(" {} ", wanted)) != std::string::npos;
}

}  // namespace

Better better_for(std::string_view name) {
  if (is_rare_event(name)) return Better::kLower;
  const std::string words = words_of(name);
  const auto row = std::ranges::find_if(kDirections, [&](const auto& known) { return has(words, known.name); });
  return row == kDirections.end() ? Better::kUnknown : row->value;
}

bool is_rare_event(std::string_view name) {
  const std::string words = words_of(name);
  return std::ranges::any_of(kRareEvents, [&](const char* word) { return has(words, word); });
}

}  // namespace rackgauge::compare
