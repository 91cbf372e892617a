// The input is read as a whole trace, and then as the damage between two sound events.
#include "result/chrome_trace.h"

#include <fmt/format.h>

#include "fuzz/checks.h"
#include "fuzz/targets.h"

namespace rackgauge::fuzz {

void chrome_trace(std::string_view input) {
  is_chrome_trace(input);
  std::vector<size_t> offsets;
  const auto take = [&](const ChromeEvent& event) {
    require(offsets.empty() || event.offset > offsets.back(), "events come once each, in the file's order");
    require(event.start >= 0 && event.length >= 0, "no time is negative");
    offsets.push_back(event.offset);
  };
  const ChromeTrace trace = read_chrome_trace(input, take);
  for (const size_t place :
       {trace.bad_events.first_offset, trace.bad_header.value_or(0), trace.second_trace.value_or(0)})
    require(place <= input.size(), "a warning names a place in the file");

  constexpr std::string_view kSound = R"({"ph": "i", "ts": 1})";
  const std::string list = fmt::format("[{0},{1},{0}]", kSound, input);
  offsets.clear();
  read_chrome_trace(list, take);
  require(offsets.size() >= 2 && offsets.front() == 1 && offsets.back() == list.size() - kSound.size() - 1,
          "damage costs no neighbour");
}

}  // namespace rackgauge::fuzz
