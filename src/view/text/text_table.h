#pragma once

#include <vector>

#include "view/text/terminal.h"

namespace rackgauge {

// Columns of text for a terminal. Cells may be styled, and may hold any UTF-8.
class TextTable {
 public:
  enum Align { kLeft, kRight };
  struct Column {
    std::string heading;
    Align align = kLeft;
    size_t width = 0;  // The least. A column grows to fit its heading and the rows that are added.
  };
  using Row = std::vector<std::string>;

  explicit TextTable(std::vector<Column> columns, size_t indent = 0, size_t gap = 2);

  // A row may have fewer cells than there are columns.
  void add(Row row);
  // The headings in bold, unless all are empty, and the rows.
  std::string text(Style style = {}) const;

  // For rows that are printed as they come, at the widths so far.
  std::string heading(Style style = {}) const;
  std::string line(const Row& row) const;

 private:
  std::vector<Column> columns_;
  size_t indent_;
  size_t gap_;
  std::vector<Row> rows_;
};

}  // namespace rackgauge
