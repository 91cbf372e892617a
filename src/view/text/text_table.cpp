#include "view/text/text_table.h"

#include <algorithm>

namespace rackgauge {
namespace {

// Characters, without the escape sequences of a Style.
size_t width_on_screen(std::string_view cell) {
  size_t width = 0;
  bool in_escape = false;
  for (const char byte : cell) {
    in_escape = in_escape || byte == '\x1b';
    if (!in_escape && (byte & 0xc0) != 0x80) ++width;
    in_escape = in_escape && byte != 'm';
  }
  return width;
}

}  // namespace

TextTable::TextTable(std::vector<Column> columns, size_t indent, size_t gap)
    : columns_(std::move(columns)), indent_(indent), gap_(gap) {
  for (Column& column : columns_) column.width = std::max(column.width, width_on_screen(column.heading));
}

void TextTable::add(Row row) {
  for (size_t index = 0; index < row.size(); ++index)
    columns_.at(index).width = std::max(columns_.at(index).width, width_on_screen(row[index]));
  rows_.push_back(std::move(row));
}

std::string TextTable::line(const Row& row) const {
  std::string text(indent_, ' ');
  for (size_t index = 0; index < row.size(); ++index) {
    const Column& column = columns_.at(index);
    const size_t padding = column.width - std::min(column.width, width_on_screen(row[index]));
    text.append(column.align == kRight ? padding : 0, ' ').append(row[index]);
    text.append((column.align == kRight ? 0 : padding) + gap_, ' ');
  }
  return text.erase(text.find_last_not_of(' ') + 1).append(1, '\n');
}

std::string TextTable::heading(Style style) const {
  Row headings;
  for (const Column& column : columns_) headings.push_back(column.heading);
  std::string text = line(headings);
  text.pop_back();
  return text.empty() ? text : style.bold(text).append(1, '\n');
}

std::string TextTable::text(Style style) const {
  std::string text = heading(style);
  for (const Row& row : rows_) text += line(row);
  return text;
}

}  // namespace rackgauge
