#include "view/html/widgets.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/safe_text.h"
#include "base/units.h"

namespace rackgauge::html {
namespace {

// More columns than this do not fit across a phone.
constexpr size_t kMostNarrowColumns = 5;

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_-+=:,./@%").find(letter) != std::string_view::npos;
  };
  return !word.empty() && std::ranges::all_of(word, is_plain) ? std::string(word) : sh_quoted(word);
}

std::string in_words(const JsonValue& value) {
  if (value.type == JsonValue::Type::kBoolean) return value.text == "true" ? "yes" : "no";
  std::vector<std::string> words = {value.text};
  for (const JsonValue& item : value.items) words.push_back(joined({item.key, in_words(item)}, " "));
  return joined(words);
}

}  // namespace

std::string_view class_of(Tone tone) {
  return std::array{"bad", "caution", "good", "plain"}[static_cast<size_t>(tone)];
}

Html tag(Tone tone, std::string_view text) {
  return markup(R"(<span class="tag {}">{}</span> )", class_of(tone), text);
}

Html finding_line(Tone tone, std::string_view code, std::string_view message, const Html& advice) {
  return markup(R"(<p class="finding">{} {}. <span>{}</span></p>)", tag(tone, code), message, advice);
}

Html key(size_t colour) { return markup(R"html(<span class="key" style="background:var(--c{})"></span>)html", colour); }

Html bar(double share) {
  return markup(R"(<span class="track"><span class="bar" style="width:{}"></span></span>)",
                percent_text(share > 0 ? std::min(share, 1.0) : 0));
}

Html paragraph(const Html& content) { return content.empty() ? Html() : markup("<p>{}</p>", content); }

Html note(std::string_view text) { return text.empty() ? Html() : markup(R"(<p class="note">{}</p>)", text); }

Html titled(std::string_view title, const Html& content) {
  return content.empty() ? Html() : markup("<h3>{}</h3>{}", title, content);
}

Html folded(std::string_view title, const Html& content) {
  return content.empty() ? Html() : markup("<details><summary>{}</summary>{}</details>", title, content);
}

Html columns(const std::vector<Html>& cells) {
  Html all;
  for (const Html& cell : cells) {
    if (!cell.empty()) all += markup("<div>{}</div>\n", cell);
  }
  return all.empty() ? all : markup(R"(<div class="columns">{}</div>)", all);
}

Html list_of(const Facts& facts, std::string_view style) {
  Html all;
  for (const auto& [name, value] : facts) {
    if (!value.empty()) all += markup("<div><dt>{}</dt><dd>{}</dd></div>", name, value);
  }
  return all.empty() ? all : markup(R"(<dl class="{}">{}</dl>)", style, all);
}

Facts facts_of(const JsonValue& object) {
  Facts facts;
  for (const JsonValue& member : object.items) facts.emplace_back(member.key, in_words(member));
  return facts;
}

void Table::add(std::vector<Html> cells) {
  if (rows_.size() == most_rows_) {
    ++left_out_;
    return;
  }
  cells.resize(headings_.size());
  rows_.push_back(std::move(cells));
  is_part_.push_back(false);
}

void Table::add_part(std::vector<Html> cells) {
  add(std::move(cells));
  if (left_out_ == 0) is_part_.back() = true;
}

Html Table::html() const {
  std::vector<size_t> shown;
  for (size_t column = 0; column < headings_.size(); ++column) {
    if (std::ranges::any_of(rows_, [&](const std::vector<Html>& row) { return !row[column].empty(); }))
      shown.push_back(column);
  }
  if (shown.empty()) return {};
  const bool is_wide = shown.size() > kMostNarrowColumns ||
                       std::ranges::any_of(shown, [&](size_t column) { return headings_[column].starts_with('*'); });
  Html head;
  std::vector<Html> lines(rows_.size());
  for (const size_t column : shown) {
    const std::string_view heading = headings_[column];
    const Html style = heading.starts_with('>')   ? markup(R"( class="number")")
                       : heading.starts_with('*') ? markup(R"( class="long")")
                                                  : Html();
    const std::string_view name = heading.substr(style.empty() ? 0 : 1);
    const Html label = is_wide && !name.empty() ? markup(R"( data-name="{}")", name) : Html();
    head += markup("<th{}>{}</th>", style, name);
    for (size_t row = 0; row < rows_.size(); ++row) {
      const Html& cell = rows_[row][column];
      lines[row] += markup("<td{}{}>{}</td>", style, label,
                           cell.empty() && heading.starts_with('>') && !is_part_[row] ? "-" : cell);
    }
  }
  Html body;
  for (size_t row = 0; row < rows_.size(); ++row)
    body += markup("<tr{}>{}</tr>\n", is_part_[row] ? markup(R"( class="part")") : Html(), lines[row]);
  return markup(R"(<div class="scroll{}"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>{})",
                is_wide ? " wide" : "", head, body,
                note(left_out_ == 0 ? "" : fmt::format("{} more rows are only in the result file.", left_out_)));
}

Html picker(const std::vector<View>& views, size_t first) {
  if (views.size() <= 1) return views.empty() ? Html() : views.front().content;
  Html options;
  Html templates;
  for (const View& view : views) {
    const bool shown = &view == &views[first];
    options += markup(R"(<option value="{}"{}>{}</option>)", view.id, shown ? " selected" : "", view.label);
    templates += markup("<template id=\"{}\">{}</template>\n", view.id, shown ? Html() : view.content);
  }
  return markup(R"(<div class="picker"><select autocomplete="off" aria-label="What to show">{}</select>)"
                R"(<div class="stage">{}</div>{}</div>)",
                options, views[first].content, templates);
}

Html link_to_view(std::string_view id, const Html& content) {
  return id.empty() ? content : markup(R"(<a class="view" href="#{}">{}</a>)", id, content);
}

std::string time_text(std::optional<double> ns) { return ns ? format_time(*ns) : ""; }

std::string rate_text(std::optional<double> per_second) { return per_second ? format_rate(*per_second) : ""; }

std::string bandwidth_text(std::optional<double> bytes_per_second) {
  return bytes_per_second ? format_bandwidth(*bytes_per_second) : "";
}

std::string number_text(std::optional<double> number) {
  if (!number) return {};
  if (std::abs(*number) >= 10'000) return fmt::format("{}{}", *number < 0 ? "-" : "", format_rate(std::abs(*number)));
  return std::abs(*number) >= 100 ? fmt::format("{:.0f}", *number) : fmt::format("{:.3g}", *number);
}

std::string percent_text(std::optional<double> share) { return share ? fmt::format("{:.1f}%", 100 * *share) : ""; }

std::string date_text(std::optional<double> unix_ns) {
  if (unix_ns.value_or(0) <= 0 || *unix_ns > 0x1p63) return {};
  const auto seconds = static_cast<time_t>(*unix_ns / kSecond);
  std::tm date{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T UTC", gmtime_r(&seconds, &date))};
}

std::string joined(const std::vector<std::string>& parts, std::string_view between) {
  std::string text;
  for (const std::string& part : parts) text.append(text.empty() || part.empty() ? "" : between).append(part);
  return text;
}

std::string with_unit(const std::string& number, std::string_view unit) {
  return number.empty() ? "" : joined({number, std::string(unit)}, " ");
}

Html command_line(const std::vector<std::string>& words) {
  std::vector<std::string> quoted(words.size());
  std::ranges::transform(words, quoted.begin(), shell_word);
  return words.empty() ? Html() : markup("<code>{}</code>", joined(quoted, " "));
}

}  // namespace rackgauge::html
