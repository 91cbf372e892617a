// What the sections of a page are made of. Each gives nothing when it has nothing to show.
#pragma once

#include "base/json/value.h"
#include "view/html/markup.h"

namespace rackgauge::html {

enum class Tone { kBad, kCaution, kGood, kPlain };

std::string_view class_of(Tone tone);
Html tag(Tone tone, std::string_view text);
Html finding_line(Tone tone, std::string_view code, std::string_view message, const Html& advice);
// A square in the colour of a line.
Html key(size_t colour);
Html bar(double share);
Html paragraph(const Html& content);
Html note(std::string_view text);
Html titled(std::string_view title, const Html& content);
Html folded(std::string_view title, const Html& content);
// Side by side, where there is room.
Html columns(const std::vector<Html>& cells);

// Names and their values, less those that are empty.
using Facts = std::vector<std::pair<std::string, Html>>;
Html list_of(const Facts& facts, std::string_view style = "facts");
// Each member of an object in words, as in `facts_of(from_json<JsonValue>(to_json(plan)))`.
Facts facts_of(const JsonValue& object);

class Table {
 public:
  // A heading that starts with '>' is that of numbers, and with '*' of long text. Columns that stay empty are left out.
  // On a narrow screen, a table with long text or many columns shows each row as a block of named cells.
  explicit Table(std::vector<std::string> headings, size_t most_rows = 1000)
      : headings_(std::move(headings)), most_rows_(most_rows) {}

  void add(std::vector<Html> cells);
  // A row that breaks down the one above it. Its empty cells stay blank.
  void add_part(std::vector<Html> cells);
  Html html() const;

 private:
  std::vector<std::string> headings_;
  size_t most_rows_;
  std::vector<std::vector<Html>> rows_;
  std::vector<bool> is_part_;
  size_t left_out_ = 0;
};

struct View {
  std::string id;
  std::string label;
  Html content;
};

// One view at a time, chosen from a list or by a link.
Html picker(const std::vector<View>& views, size_t first);
Html link_to_view(std::string_view id, const Html& content);

// These are empty for what was not measured.
std::string time_text(std::optional<double> ns);
std::string rate_text(std::optional<double> per_second);
std::string bandwidth_text(std::optional<double> bytes_per_second);
std::string number_text(std::optional<double> number);
std::string percent_text(std::optional<double> share);
std::string date_text(std::optional<double> unix_ns);

// Joins the parts that are not empty.
std::string joined(const std::vector<std::string>& parts, std::string_view between = ", ");
std::string with_unit(const std::string& number, std::string_view unit);
// Quoted for a shell, so that it can be pasted.
Html command_line(const std::vector<std::string>& words);

}  // namespace rackgauge::html
