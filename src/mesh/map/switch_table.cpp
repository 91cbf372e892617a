// A table of hosts and their switches, as a spreadsheet saves it.
#include <fmt/format.h>

#include <boost/tokenizer.hpp>

#include "base/safe_text.h"
#include "mesh/map/switch_map.h"

namespace rackgauge::mesh {
namespace {

constexpr const char* kTableHint = "save a table with the headings 'host' and 'switch' as CSV, or give a topology.conf";

struct TableRow {
  size_t line;
  std::vector<std::string> cells;
};

// Without empty rows and comments. A cell in quotes may span lines.
std::vector<TableRow> table_rows(std::string_view text, char separator) {
  const boost::escaped_list_separator<char> dialect("", std::string(1, separator), "\"");
  std::vector<TableRow> rows;
  size_t line = 1;
  while (!text.empty()) {
    size_t end = 0;
    for (bool is_quoted = false; end < text.size() && (is_quoted || (text[end] != '\n' && text[end] != '\r')); ++end)
      is_quoted = is_quoted != (text[end] == '"');
    const std::string record(text.substr(0, end));
    TableRow row{line};
    if (std::ranges::count(record, '"') % 2 != 0)
      throw usage_error(fmt::format("line {}: a quote is never closed", line), kTableHint);
    for (const std::string& cell : boost::tokenizer(record, dialect)) row.cells.emplace_back(trim(cell));
    if (!std::ranges::all_of(row.cells, &std::string::empty) && !row.cells.front().starts_with('#'))
      rows.push_back(std::move(row));
    line += 1 + std::ranges::count(record, '\n');
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  return rows;
}

struct TableColumns {
  size_t first_row = 0;
  size_t host = 0;
  size_t leaf = 1;
  std::optional<size_t> rail;
};

// The first column whose heading is one of `words`, alone or before "name". Earlier words are preferred.
std::optional<size_t> column_headed(const TableRow& row, std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) {
    for (size_t column = 0; column < row.cells.size(); ++column) {
      std::string heading = to_lower(row.cells[column]);
      std::erase_if(heading, [](unsigned char letter) { return std::isalnum(letter) == 0; });
      if (heading == word || heading == std::string(word) + "name") return column;
    }
  }
  return std::nullopt;
}

std::optional<size_t> host_column(const TableRow& row) {
  return column_headed(row, {"host", "hosts", "node", "nodes", "server", "name"});
}

std::optional<TableColumns> headed_columns(std::span<const TableRow> rows) {
  for (size_t index = 0; index < rows.size(); ++index) {
    const std::optional<size_t> host = host_column(rows[index]);
    if (!host) continue;
    if (const auto leaf = column_headed(rows[index], {"switch", "leaf", "leafswitch", "tor", "torswitch"})) {
      return TableColumns{index + 1, *host, *leaf,
                          column_headed(rows[index], {"device", "interface", "adapter", "hca", "nic", "rail"})};
    }
  }
  return std::nullopt;
}

// Without headings, only two columns are unambiguous. Rows of one cell above them are a title.
std::optional<TableColumns> bare_columns(std::span<const TableRow> rows) {
  const auto filled = [](const TableRow& row) {
    return row.cells.size() - std::ranges::count_if(row.cells, &std::string::empty);
  };
  const auto first = std::ranges::find(rows, 2, filled);
  if (first == rows.end() || std::ranges::any_of(rows, [&](const TableRow& row) { return filled(row) > 2; }))
    return std::nullopt;
  // These are headings, and the other is not the switch's.
  if (host_column(*first)) return std::nullopt;
  const auto is_filled = [](const std::string& cell) { return !cell.empty(); };
  const auto host = std::ranges::find_if(first->cells, is_filled);
  const auto leaf = std::find_if(host + 1, first->cells.end(), is_filled);
  return TableColumns{static_cast<size_t>(first - rows.begin()), static_cast<size_t>(host - first->cells.begin()),
                      static_cast<size_t>(leaf - first->cells.begin())};
}

SwitchMap switches_in(std::span<const TableRow> rows, const TableColumns& columns) {
  SwitchMap map;
  std::map<std::pair<std::string, std::string>, size_t> places;
  size_t ports = 0;
  for (const TableRow& row : rows.subspan(columns.first_row)) {
    const auto cell = [&](std::optional<size_t> column) {
      return column && *column < row.cells.size() ? row.cells[*column] : "";
    };
    const std::string leaf = cell(columns.leaf);
    // A row of totals or a remark has no switch. A host that has none is named later, if it is in the job.
    if (leaf.empty()) continue;
    try {
      const std::vector<std::string> hosts = expand_mapped_list(cell(columns.host), ports);
      const auto [place, is_new] = places.try_emplace({to_lower(leaf), cell(columns.rail)}, map.size());
      if (is_new) map.push_back({leaf, cell(columns.rail)});
      if (map.size() > kMostMappedSwitches)
        throw usage_error(fmt::format("there are more than {} switches", kMostMappedSwitches), kTableHint);
      std::ranges::copy(hosts, std::back_inserter(map[place->second].hosts));
    } catch (const Error& error) {
      throw usage_error(fmt::format("line {}: {}", row.line, error.what()), error.hint());
    }
  }
  return map;
}

}  // namespace

SwitchMap parse_switch_table(std::string_view text) {
  // A range has commas too, so the comma is tried last.
  for (const auto find_columns : {headed_columns, bare_columns}) {
    for (const char separator : {'\t', ';', '|', ','}) {
      const std::vector<TableRow> rows = table_rows(text, separator);
      if (const std::optional<TableColumns> columns = find_columns(rows)) return switches_in(rows, *columns);
    }
  }
  throw usage_error(
      "no row has headings for the host and the switch, and the table does not have just those two columns",
      kTableHint);
}

}  // namespace rackgauge::mesh
