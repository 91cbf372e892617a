#include "view/text/history.h"

#include <algorithm>
#include <cmath>

#include "view/text/text_table.h"

namespace rackgauge {
namespace {

// Four digits, so that a change of a few megabytes in tens of gigabytes still shows.
std::string short_figure(double value) {
  constexpr auto kPrefixes = std::to_array<std::string_view>({"", "k", "M", "G", "T", "P", "E"});
  size_t power = 0;
  if (std::abs(value) >= 9999.5) {
    for (; std::abs(value) >= 999.95 && power + 1 < kPrefixes.size(); ++power) value /= 1000;
  }
  return fmt::format("{:.{}g}{}", value, std::abs(value) < 0.01 ? 2 : std::abs(value) < 1 ? 3 : 4, kPrefixes.at(power));
}

}  // namespace

void HistorySummary::Series::add_figure(double figure, double weight) {
  lowest = weights == 0 ? figure : std::min(lowest, figure);
  highest = weights == 0 ? figure : std::max(highest, figure);
  latest = figure;
  sum += figure * weight;
  weights += weight;
}

void HistorySummary::Series::add(double value, Nanos time) {
  if (readings > 0 && time <= last_time) return;
  ends_unknown = std::isnan(value);
  if (ends_unknown) return;
  const double gain = readings > 0 ? value - last_value : 0;
  if (!is_counter) {
    add_figure(value, 1);
    change += gain;
  } else if (gain < 0) {
    was_reset = true;
  } else if (readings > 0) {
    const double seconds = to_seconds(time - last_time);
    add_figure(gain / seconds, seconds);
    change += gain;
  }
  ++readings;
  last_value = value;
  last_time = time;
}

std::vector<std::string> HistorySummary::Series::row() const {
  const auto cell = [&](double figure) { return weights == 0 ? "-" : short_figure(figure) + (is_counter ? "/s" : ""); };
  const bool has_change = readings > 1 && weights > 0;
  return {cell(lowest),
          cell(weights == 0 ? 0 : sum / weights),
          cell(highest),
          ends_unknown ? "-" : cell(latest),
          has_change ? (change > 0 ? "+" : "") + short_figure(change) : "-",
          terminal_text(key) + (was_reset ? " (was reset)" : "")};
}

void HistorySummary::add(const AgentSample& sample) {
  host_ = sample.host.name;
  span_.cover(std::clamp<Nanos>(sample.unix_ns, 0, kNever));
  for (const SourceSample& read : sample.sources) {
    const auto known = std::ranges::find(sources_, read.name, &Source::name);
    Source& source = known == sources_.end() ? sources_.emplace_back(Source{read.name}) : *known;
    ++source.samples;
    if (read.state > SourceState::kAbsent) {
      ++source.faults;
      source.fault = name_of(kSourceStates, read.state.value_or(SourceState::kFailed));
      if (!read.reason.empty()) source.fault += fmt::format(" ({})", read.reason);
    }
    const Nanos time = std::clamp<Nanos>(read.monotonic_ns != 0 ? read.monotonic_ns : sample.monotonic_ns, 0, kNever);
    for (const auto& [key, value] : read.values) {
      const auto [place, is_new] = source.places.try_emplace(key, source.series.size());
      if (is_new) source.series.push_back({key, is_counter(key)});
      source.series[place->second].add(value, time);
    }
  }
}

std::string HistorySummary::heading_of(const Source& source, size_t folded, Style style) {
  std::string text = fmt::format("{}: {}", style.accent(terminal_text(source.name)), counted(source.samples, "sample"));
  if (folded > 0) text += fmt::format(", {} series {}", folded, source.samples == 1 ? "read once" : "unchanged");
  if (source.faults > 0) text += ", " + style.bad(fmt::format("{} in {}", terminal_text(source.fault), source.faults));
  return text + '\n';
}

std::string HistorySummary::text(bool lists_all, Style style) const {
  // The series come last, since one with long labels would push the figures off the screen.
  constexpr auto kRight = TextTable::kRight;
  const TextTable table({{"min", kRight, 9},
                         {"mean", kRight, 9},
                         {"max", kRight, 9},
                         {"last", kRight, 9},
                         {"change", kRight, 8},
                         {"series"}});
  std::string listed;
  std::string quiet;
  size_t all_folded = 0;
  for (const Source& source : sources_) {
    std::string rows;
    size_t folded = 0;
    for (const Series& series : source.series) {
      if (lists_all || !series.is_unchanged()) {
        rows += table.line(series.row());
      } else {
        ++folded;
      }
    }
    if (rows.empty()) {
      quiet += heading_of(source, folded, style);
    } else {
      listed += '\n' + heading_of(source, folded, style) + table.heading(style) + rows;
    }
    all_folded += folded;
  }
  return fmt::format("{} {}, {}\n{}{}{}{}", terminal_text(host_), span_.text(),
                     format_long_time(span_.is_empty() ? 0 : span_.last - span_.first), listed,
                     quiet.empty() ? "" : "\n", quiet,
                     all_folded == 0 ? "" : fmt::format("\n--all lists the other {} series.\n", all_folded));
}

}  // namespace rackgauge
