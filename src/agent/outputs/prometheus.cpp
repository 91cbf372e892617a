#include "agent/outputs/prometheus.h"

#include <cmath>

#include "sources/scan.h"

namespace rackgauge::agent {
namespace {

void append_number(double value, std::string& text) {
  if (!std::isfinite(value)) {
    text += std::isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf";
    return;
  }
  constexpr double kExact = 0x1p53;
  std::array<char, 32> digits{};
  const bool is_whole = value > -kExact && value < kExact && static_cast<double>(static_cast<int64_t>(value)) == value;
  const std::to_chars_result end = is_whole ? std::to_chars(digits.begin(), digits.end(), static_cast<int64_t>(value))
                                            : std::to_chars(digits.begin(), digits.end(), value);
  text.append(digits.data(), end.ptr - digits.data());
}

// `rest` begins with the group's first series. Of a textfile's group, only one series has the help and the type.
void append_heading(std::span<const sources::TimeSeries> rest, std::string& text) {
  const std::string_view group = rest.front().family.group();
  while (rest.front().family.heading != nullptr && *rest.front().family.help == '\0' && rest.size() > 1)
    rest = rest.subspan(1);
  const sources::MetricFamily& family = rest.front().family;
  const std::string_view help = family.help;
  const std::string_view type =
      family.heading == nullptr ? name_of(kMetricTypes, family.type) : sources::word_at(1, family.heading);
  text.append("# HELP ").append(group).append(1, ' ').append(help);
  text.append("\n# TYPE ").append(group).append(1, ' ').append(type) += '\n';
}

}  // namespace

void append_prometheus(const sources::Sample& sample, std::string& text) {
  const std::span<const sources::TimeSeries> all = sample.series();
  for (size_t index = 0; index < all.size(); ++index) {
    if (index == 0 || all[index].family.group() != all[index - 1].family.group())
      append_heading(all.subspan(index), text);
    text.append(all[index].key) += ' ';
    append_number(sample.values[index], text);
    text += '\n';
  }
}

}  // namespace rackgauge::agent
