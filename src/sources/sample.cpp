#include "sources/sample.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <unordered_map>

#include "base/safe_text.h"
#include "sources/scan.h"

namespace rackgauge::sources {
namespace {

constexpr size_t kHeadBytes = 1 + sizeof(const char*);

std::string_view take_terminated(std::string_view& rest) {
  const std::string_view word = rest.substr(0, rest.find('\0'));
  rest.remove_prefix(word.size() + 1);
  return word;
}

TimeSeries unpack(std::string_view& rest) {
  TimeSeries series{};
  series.family.type = static_cast<MetricType>(rest.front());
  std::memcpy(static_cast<void*>(&series.family.help), &rest[1], sizeof series.family.help);
  rest.remove_prefix(kHeadBytes);
  if (series.family.help == nullptr) {
    std::string_view heading = take_terminated(rest);
    series.family.heading = heading.data();
    take_until(heading, ' ');
    take_until(heading, ' ');
    series.family.help = heading.data();
  }
  series.family.name = take_terminated(rest);
  const std::string_view labels = rest;
  while (!take_terminated(rest).empty()) take_terminated(rest);
  series.packed_labels = labels.substr(0, labels.size() - rest.size() - 1);
  return series;
}

void append_key(const TimeSeries& series, std::string& keys) {
  keys += series.family.name;
  char separator = '{';
  for (const Label& label : series.labels()) {
    keys.append(1, std::exchange(separator, ',')).append(label.name).append("=\"");
    for (const char letter : valid_utf8(label.value)) {
      if (letter == '"' || letter == '\\' || letter == '\n') keys += '\\';
      keys += letter == '\n' ? 'n' : letter;
    }
    keys += '"';
  }
  if (separator == ',') keys += '}';
}

}  // namespace

std::vector<Label> TimeSeries::labels() const {
  std::vector<Label> labels;
  for (std::string_view rest = packed_labels; !rest.empty();)
    labels.push_back({take_terminated(rest), take_terminated(rest)});
  return labels;
}

std::string_view TimeSeries::label(std::string_view name) const {
  for (std::string_view rest = packed_labels; !rest.empty();) {
    const Label label{take_terminated(rest), take_terminated(rest)};
    if (label.name == name) return label.value;
  }
  return {};
}

void SeriesLayout::pack(const MetricFamily& family, std::span<const Label> labels, std::string& signature) {
  std::array<char, kHeadBytes> head = {static_cast<char>(family.type)};
  // A null in place of the help says that a heading follows.
  if (family.heading == nullptr) std::memcpy(&head[1], static_cast<const void*>(&family.help), sizeof family.help);
  signature.append(head.data(), head.size());
  if (family.heading != nullptr) signature.append(family.heading) += '\0';
  signature.append(family.name) += '\0';
  for (const Label& label : labels) {
    signature.append(label.name) += '\0';
    signature.append(label.value.substr(0, label.value.find('\0'))) += '\0';
  }
  signature += '\0';
}

SeriesLayout::SeriesLayout(std::string signature) : signature_(std::move(signature)) {
  std::vector<TimeSeries> given;
  std::vector<size_t> key_starts = {0};
  for (std::string_view rest = signature_; !rest.empty();) {
    append_key(given.emplace_back(unpack(rest)), keys_);
    key_starts.push_back(keys_.size());
  }
  keys_.shrink_to_fit();
  std::unordered_map<std::string_view, unsigned> seen;
  for (size_t index = 0; index < given.size(); ++index) {
    TimeSeries& series = given[index];
    series.key = std::string_view(keys_).substr(key_starts[index], key_starts[index + 1] - key_starts[index]);
    const unsigned earlier = seen[series.key]++;
    if (earlier == 0) continue;
    series.packed_labels = duplicates_.emplace_front(std::string(series.packed_labels) + "duplicate" + '\0' +
                                                     std::to_string(earlier) + '\0');
    append_key(series, duplicates_.emplace_front());
    series.key = duplicates_.front();
  }
  origins_.resize(given.size());
  std::iota(origins_.begin(), origins_.end(), 0);
  std::ranges::stable_sort(
      origins_, {}, [&](uint32_t index) { return std::pair(given[index].family.group(), given[index].family.name); });
  series_.reserve(origins_.size());
  for (const uint32_t index : origins_) series_.push_back(given[index]);
}

std::span<const TimeSeries> SeriesLayout::find_group(std::string_view group) const {
  const auto found = std::ranges::equal_range(series_, group, {}, [](const auto& each) { return each.family.group(); });
  return {found.begin(), found.end()};
}

std::vector<double> SeriesLayout::arrange(std::span<const double> values) const {
  std::vector<double> arranged(origins_.size());
  std::ranges::transform(origins_, arranged.begin(), [&](uint32_t index) { return values[index]; });
  return arranged;
}

std::optional<double> Sample::find_value(std::string_view key) const {
  if (!layout) return std::nullopt;
  const std::span<const TimeSeries> family = layout->find_group(metric_name(key));
  const auto found = std::ranges::find(family, key, &TimeSeries::key);
  return found == family.end() ? std::nullopt : std::optional(values[&*found - series().data()]);
}

}  // namespace rackgauge::sources
