#include "agent/outputs/prometheus.h"

namespace rackgauge::agent {
namespace {

void append_number(double value, std::string& text) {
  constexpr double kExact = 0x1p53;
  std::array<char, 32> digits{};
  const bool is_whole = value > -kExact && value < kExact && static_cast<double>(static_cast<int64_t>(value)) == value;
  const std::to_chars_result end = is_whole ? std::to_chars(digits.begin(), digits.end(), static_cast<int64_t>(value))
                                            : std::to_chars(digits.begin(), digits.end(), value);
  text.append(digits.data(), end.ptr - digits.data());
}

}  // namespace

void append_prometheus(const sources::Sample& sample, std::string& text) {
  std::string_view family;
  for (size_t index = 0; const sources::TimeSeries& series : sample.series()) {
    if (series.family.name != family) {
      family = series.family.name;
      text.append("# HELP ").append(family).append(" ").append(series.family.help);
      text.append("\n# TYPE ").append(family).append(" ").append(name_of(kMetricTypes, series.family.type)) += '\n';
    }
    text.append(series.key) += ' ';
    append_number(sample.values[index++], text);
    text += '\n';
  }
}

}  // namespace rackgauge::agent
