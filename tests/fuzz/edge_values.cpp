#include "fuzz/edge_values.h"

#include <algorithm>
#include <array>

namespace rackgauge::fuzz {
namespace {

// clang-format off
constexpr auto kEdgeValues = std::to_array<std::string_view>({
    "0", "1", "-1", "2", "0.5", "1e-300", "1e19", "1e308", "-1e308", "2147483648", "4294967296", "4611686018427387904",
    "9223372036854775807", "-9223372036854775808", "18446744073709551615", "nan", "inf",
    "null", "true", "[]", "{}", "[null]", R"("")", R"("\u001b\n\u0000<\"é")"});
// clang-format on

size_t end_of_value(std::string_view text, size_t start) {
  if (text[start] == '"') return std::min(text.find('"', start + 1), text.size() - 1) + 1;
  if (text[start] != '[' && text[start] != '{') return text.find_first_not_of("0123456789.e-", start);
  for (size_t depth = 0, at = start; at < text.size(); ++at) {
    if (text[at] == '[' || text[at] == '{') ++depth;
    if ((text[at] == ']' || text[at] == '}') && --depth == 0) return at + 1;
  }
  return text.size();
}

}  // namespace

std::string with_edge_value(std::string_view text, std::minstd_rand& random) {
  const std::string_view value = kEdgeValues[random() % kEdgeValues.size()];
  size_t start = text.find_first_of(":0123456789", random() % (text.size() + 1));
  if (start != std::string_view::npos) {
    start = text[start] == ':' ? text.find_first_not_of(": ", start) : text.find_last_not_of("0123456789.-", start) + 1;
  }
  if (start == std::string_view::npos) return std::string(text).append(value);
  return std::string(text).replace(start, end_of_value(text, start) - start, value);
}

}  // namespace rackgauge::fuzz
