#include "sources/host/exposition.h"

#include <utf8.h>

#include <cmath>
#include <set>

#include "base/names.h"
#include "sources/scan.h"

namespace rackgauge::sources {
namespace {

using ExposedFamilies = std::map<std::string, ExposedFamily>;

bool take_letter(std::string_view& line, char letter) {
  line = trim(line);
  if (!line.starts_with(letter)) return false;
  line.remove_prefix(1);
  return true;
}

// Only a metric's name may have colons.
std::string take_identifier(std::string_view& line, bool is_metric) {
  line = trim(line);
  const auto* const end = std::ranges::find_if_not(line, [&](char letter) {
    return is_digit(letter) || ((letter | ' ') >= 'a' && (letter | ' ') <= 'z') || letter == '_' ||
           (letter == ':' && is_metric);
  });
  std::string name(line.begin(), end);
  if (name.empty() || is_digit(name.front()))
    throw Error(is_metric ? "has no valid metric name" : "has a label without a valid name");
  line.remove_prefix(name.size());
  return name;
}

std::string take_quoted(std::string_view& line) {
  if (!take_letter(line, '=') || !take_letter(line, '"')) throw Error("has a label that is not NAME=\"VALUE\"");
  std::string value;
  for (size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '"') {
      line.remove_prefix(at + 1);
      return value;
    }
    const bool is_escaped = line[at] == '\\' && at + 1 < line.size();
    const char letter = line[is_escaped ? ++at : at];
    if (is_escaped && letter != '\\' && letter != '"' && letter != 'n')
      throw Error(R"(has a backslash that is not part of \\, \" or \n)");
    value += is_escaped && letter == 'n' ? '\n' : letter;
  }
  throw Error("has a label whose quotes are not closed");
}

// With "NaN", "+Inf" and "-Inf" in any letter case.
std::optional<double> parse_sample_value(std::string_view word) {
  return parse_number<double>(word.substr(word.starts_with('+') && !word.starts_with("+-") ? 1 : 0));
}

// A bucket's bound or a quantile as Go writes it. Prometheus compares labels as text, so "1.0" must become the "1" that
// node_exporter would have given.
std::string spell_bound(std::string_view text) {
  const std::optional<double> bound = parse_sample_value(text);
  if (!bound || std::isnan(*bound)) throw Error("has an 'le' or a 'quantile' that is not a number");
  if (std::isinf(*bound)) return *bound > 0 ? "+Inf" : "-Inf";
  const bool is_plain = *bound == 0 || (std::abs(*bound) >= 1e-4 && std::abs(*bound) < 1e6);
  std::array<char, 32> digits{};
  const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), *bound, format).ptr};
}

void parse_comment(std::string_view line, ExposedFamilies& families) {
  const std::string_view keyword = take_word(line);
  if ((keyword != "HELP" && keyword != "TYPE") || trim(line).empty()) return;
  ExposedFamily& family = families[take_identifier(line, true)];
  if (keyword == "HELP") {
    // A backslash that escapes nothing would spoil the whole page, so it is escaped itself.
    family.help.clear();
    for (line = trim(line); !line.empty(); line.remove_prefix(1)) {
      family.help += line.front();
      if (line.front() != '\\') continue;
      const bool escapes = line.starts_with("\\\\") || line.starts_with("\\n");
      line.remove_prefix(escapes ? 1 : 0);
      family.help += line.front();
    }
    return;
  }
  const std::string type = to_lower(trim(line));
  if (!has_item("counter,gauge,histogram,summary,untyped", type))
    throw Error("has a type other than counter, gauge, histogram, summary and untyped");
  // Scripts repeat the same line before each series.
  if (!family.type.empty() && family.type != type)
    throw Error("gives a metric a second type, or comes after its series");
  family.type = type;
}

ExposedFamily& family_of(const std::string& name, ExposedFamilies& families) {
  const size_t mark = name.rfind('_');
  const auto parent = mark == std::string::npos ? families.end() : families.find(name.substr(0, mark));
  if (parent != families.end()) {
    const std::string& type = parent->second.type;
    const std::string_view parts = type == "histogram" ? "bucket,sum,count" : type == "summary" ? "sum,count" : "";
    if (has_item(parts, std::string_view(name).substr(mark + 1))) return parent->second;
  }
  ExposedFamily& family = families[name];
  if (family.type.empty()) family.type = "untyped";
  return family;
}

void parse_series(std::string_view line, ExposedFamilies& families) {
  ExposedSeries series{take_identifier(line, true)};
  if (!line.empty() && !contains("{ \t", line.substr(0, 1))) throw Error("has no valid metric name");
  for (bool is_open = take_letter(line, '{'); is_open && !take_letter(line, '}');) {
    std::string name = take_identifier(line, false);
    if (name == "__name__" || !series.labels.emplace(std::move(name), take_quoted(line)).second)
      throw Error("has a label twice, or the label __name__");
    if (!take_letter(line, ',') && !line.starts_with('}')) throw Error("has no comma between two labels, or no '}'");
  }
  const std::optional<double> value = parse_sample_value(take_word(line));
  if (!value) throw Error("has a value that is not a number");
  if (!take_word(line).empty()) throw Error("has a timestamp or other text after its value");
  series.value = *value;
  ExposedFamily& family = family_of(series.name, families);
  if (family.type == "histogram" || family.type == "summary") {
    const auto bound = series.labels.find(family.type == "summary" ? "quantile" : "le");
    if (bound != series.labels.end()) bound->second = spell_bound(bound->second);
  }
  family.series.push_back(std::move(series));
}

// histogram_quantile() needs the bucket +Inf. It equals the count, so some scripts leave it out.
void add_last_buckets(const std::string& name, ExposedFamily& family) {
  std::set<std::map<std::string, std::string>> buckets;
  std::vector<ExposedSeries> last;
  for (const ExposedSeries& series : family.series) {
    if (series.name == name + "_bucket") buckets.insert(series.labels);
    if (series.name != name + "_count") continue;
    last.emplace_back(ExposedSeries{name + "_bucket", series.labels, series.value}).labels["le"] = "+Inf";
  }
  std::erase_if(last, [&](const ExposedSeries& series) { return !buckets.insert(series.labels).second; });
  family.series.insert(family.series.end(), last.begin(), last.end());
}

}  // namespace

std::map<std::string, ExposedFamily> parse_exposition(std::string_view text) {
  if (utf8::starts_with_bom(text.begin(), text.end())) text.remove_prefix(3);
  ExposedFamilies families;
  size_t number = 0;
  try {
    while (!text.empty()) {
      ++number;
      const bool is_ended = contains(text, "\n");
      const std::string_view line = trim(take_line(text));
      if (line.empty()) continue;
      if (contains(line, {"\0", 1}) || !utf8::is_valid(line.begin(), line.end())) throw Error("is not UTF-8 text");
      // Its number may have lost its last digits.
      if (!is_ended) throw Error("has no newline at its end, as when the file is still being written");
      line.starts_with('#') ? parse_comment(line.substr(1), families) : parse_series(line, families);
    }
  } catch (const Error& error) {
    throw Error(fmt::format("line {} {}", number, error.what()));
  }
  std::erase_if(families, [](const auto& family) { return family.second.series.empty(); });
  for (auto& [name, family] : families) {
    if (family.type == "histogram") add_last_buckets(name, family);
  }
  return families;
}

}  // namespace rackgauge::sources
