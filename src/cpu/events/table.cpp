#include "cpu/events/table.h"

#include <algorithm>

#include "base/safe_text.h"
#include "cpu/parsing.h"

namespace rackgauge::cpu {
namespace {

class Reader {
 public:
  // A later line overrides an earlier one.
  void include(std::string_view name) {
    for (const Fields& line : data_file(fmt::format("tables/{}.txt", name))) {
      const std::vector<std::string_view> head = split_words(line.front());
      const std::string_view kind = head.front();
      const std::string subject(head.at(1));
      if (kind == "include") {
        include(subject);
      } else if (kind == "let") {
        quantities_[subject] = line.at(1);
      } else if (kind == "event") {
        add_event(subject, line);
      } else if (kind == "metric") {
        add_metric(subject, line);
      } else if (kind == "lacks") {
        for (const std::string_view metric : std::span(head).subspan(1)) excuses_[metric] = line.at(1);
      } else if (kind == "caveat") {
        for (const std::string_view metric : std::span(head).subspan(1)) caveats_[metric] = line.at(1);
      } else if (kind == "flawed") {
        for (const std::string_view event : std::span(head).subspan(1)) {
          table_.events.erase(std::string(event));
          table_.flaws[std::string(event)] = line.at(1);
        }
      } else if (kind == "type" && subject == "counter") {
        for (const std::string_view metric : split_words(line.at(1))) table_.counter_metrics.insert(metric);
      } else if (kind == "better") {
        const Better better = find_named(kBetterNames, subject).value;
        for (const std::string_view figure : split_words(line.at(1))) table_.directions[figure] = better;
      } else if (kind == "pmu") {
        table_.pmus[subject].counters = whole_number(line.at(1)).value();
        if (line.size() > 2) table_.pmus[subject].usual_layout = line[2];
      } else if (kind == "paired") {
        table_.pmus[subject].paired = line.at(1);
      } else {
        throw Error(fmt::format("data/cpu/tables/{}.txt has a line of the unknown kind '{}'", name, kind));
      }
    }
  }

  Table finish(std::string_view name) {
    for (auto& [key, metric] : table_.metrics) {
      const std::optional<std::string> formula = expand(metric.formula);
      metric.lacking = table_.flaw_in(formula.value_or(""));
      metric.formula = metric.lacking.empty() ? formula.value_or("") : "";
      if (const auto caveat = caveats_.find(key); caveat != caveats_.end()) metric.caveat = caveat->second;
      if (formula) continue;
      const auto excuse = excuses_.find(key);
      metric.lacking = excuse == excuses_.end() ? "the built-in table has no events for it" : excuse->second;
    }
    table_.source = name;
    return std::move(table_);
  }

 private:
  void add_event(const std::string& name, const Fields& line) {
    EventEntry event{{name, std::string(line.at(3)), kBuiltIn, std::string(line[1] == "cpu" ? "" : line[1])},
                     std::string(line[2])};
    table_.events.erase(name);
    table_.events.emplace(name, std::move(event));
  }

  void add_metric(const std::string& name, const Fields& line) {
    MetricEntry metric{{name, std::string(line.at(4)), kBuiltIn, "", 1, std::string(line[2])}, std::string(line[1])};
    for (const std::string_view group : split_words(line[3])) metric.groups.emplace_back(group);
    table_.metrics.erase(name);
    table_.metrics.emplace(name, std::move(metric));
  }

  // With each $quantity replaced; nothing if one of them is not defined.
  std::optional<std::string> expand(std::string_view formula) const {
    std::string text;
    for (size_t mark = 0; (mark = formula.find('$')) != std::string_view::npos;) {
      const size_t end =
          std::min(formula.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_", mark + 1), formula.size());
      const auto quantity = quantities_.find(std::string(formula.substr(mark + 1, end - mark - 1)));
      const std::optional<std::string> inner = quantity == quantities_.end() ? std::nullopt : expand(quantity->second);
      if (!inner) return std::nullopt;
      const bool bare = inner->find(' ') == std::string::npos || (text.empty() && end - mark == formula.size());
      text.append(formula.substr(0, mark)).append(bare ? *inner : '(' + *inner + ')');
      formula.remove_prefix(end);
    }
    return text.append(formula);
  }

  Table table_;
  std::map<std::string, std::string_view> quantities_;
  std::map<std::string_view, std::string_view> excuses_;
  std::map<std::string_view, std::string_view> caveats_;
};

}  // namespace

Error Problem::to_error() const {
  return Error(terminal_text(fmt::format("{}: {:.200}{}{}", file, entry, entry.empty() ? "" : ": ", message)),
               kTableRemedy);
}

std::string_view Table::flaw_in(std::string_view text) const {
  if (flaws.empty()) return {};
  std::string names = to_lower(text);
  std::ranges::replace_if(
      names, [](char letter) { return std::string_view("():/,@").find(letter) != std::string_view::npos; }, ' ');
  for (const std::string_view name : split_words(names)) {
    if (const auto found = flaws.find(std::string(name)); found != flaws.end()) return found->second;
  }
  return {};
}

MetricType Table::type(std::string_view metric) const {
  return counter_metrics.contains(to_lower(metric)) ? MetricType::kCounter : MetricType::kGauge;
}

std::optional<Better> Table::direction(std::string_view name) const {
  const auto found = directions.find(to_lower(name.substr(0, name.find(':'))));
  return found == directions.end() ? std::nullopt : std::optional(found->second);
}

Table builtin_table(std::string_view name) {
  Reader reader;
  reader.include(name);
  return reader.finish(name);
}

}  // namespace rackgauge::cpu
