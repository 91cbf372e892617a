// Most of the kernel's figures are a number in a file or in a column. A source describes those as rows of a table.
#pragma once

#include "sources/source.h"

namespace rackgauge::sources {

struct FileRow {
  std::string_view file;
  MetricFamily family;
  double per_unit = 1;  // How many of the file's units make one of the family's.
};

// A file that is missing, refuses to be read or holds no number gives no series: drivers do all three for a figure that
// their device lacks. `folder` ends in a slash.
inline void add_files(std::string_view folder, std::span<const FileRow> rows, std::initializer_list<Label> labels,
                      ScrapeContext& in) {
  for (const FileRow& row : rows)
    in.add(row.family, labels, divided(to_number(in.text_if_any(folder, row.file)), row.per_unit));
}

struct Column {
  MetricFamily family;  // A column without a name is passed over.
  double per_unit = 1;
};

// An older kernel's line has only the first ones.
inline void add_columns(std::string_view line, std::span<const Column> columns, std::initializer_list<Label> labels,
                        ScrapeContext& in, std::optional<double> (*parse)(std::string_view) = to_number) {
  for (const Column& column : columns) {
    const std::string_view word = take_word(line);
    if (!column.family.name.empty()) in.add(column.family, labels, divided(parse(word), column.per_unit));
  }
}

// The labels of an `_info` series, which come from many places. They are sorted by name, as node_exporter's are.
class InfoLabels {
 public:
  InfoLabels& set(std::string_view name, std::string_view value) {
    values_[name] = value;
    return *this;
  }
  // Each of `files` is a label's name and its file.
  InfoLabels& read(std::string_view folder, std::initializer_list<Label> files, ScrapeContext& in) {
    for (const auto& [name, file] : files) set(name, in.text_if_any(folder, file));
    return *this;
  }
  InfoLabels& drop_empty() {
    std::erase_if(values_, [](const auto& label) { return label.second.empty(); });
    return *this;
  }
  bool empty() const { return values_.empty(); }

  void add_to(const MetricFamily& family, ScrapeContext& in) const {
    std::vector<Label> labels;
    labels.reserve(values_.size());
    for (const auto& [name, value] : values_) labels.push_back({name, value});
    in.add_as_is(family, labels, 1);
  }

 private:
  std::map<std::string_view, std::string> values_;
};

}  // namespace rackgauge::sources
