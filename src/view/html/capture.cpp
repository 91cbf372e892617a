#include "view/html/capture.h"

#include <map>

#include "base/text.h"
#include "base/time.h"
#include "view/html/plot.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostDispatches = 2000;
constexpr size_t kMostListed = 64;
constexpr size_t kLongestLabel = 40;

std::string shortened_name(const std::string& name) {
  return name.size() <= kLongestLabel ? name : name.substr(0, kLongestLabel) + "…";
}

std::string hz_text(const Field& hz) {
  const std::optional<double> value = hz.number();
  return value ? number_text(*value / 1e6) + " MHz" : "";
}

std::string clock_text(const Field& clock) {
  return joined({joined({hz_text(clock["hz"]), clock["origin"].text()}),
                 with_unit(hz_text(clock["recovered_hz"]), "recovered from the trace")},
                "; ");
}

double sum_of(const std::vector<Field>& rows, std::string_view key) {
  double sum = 0;
  for (const Field& row : rows) sum += row[key].number().value_or(0);
  return sum;
}

// The longest first, less those whose length is not known.
std::vector<Field> by_duration(const Field& list) {
  std::vector<std::pair<double, Field>> timed;
  for (const Field& row : list.items()) {
    if (const std::optional<double> duration = row["duration_ns"].number()) timed.emplace_back(*duration, row);
  }
  std::ranges::stable_sort(timed, std::greater(), &std::pair<double, Field>::first);
  std::vector<Field> rows;
  rows.reserve(timed.size());
  for (const auto& [duration, row] : timed) rows.push_back(row);
  return rows;
}

double origin_of(const Field& capture) {
  if (const std::optional<double> start = capture["start_ns"].number()) return *start;
  std::optional<double> first;
  for (const Field& dispatch : capture["dispatches"].items()) {
    const double start = dispatch["start_ns"].number().value_or(0);
    first = std::min(first.value_or(start), start);
  }
  return first.value_or(0);
}

Plot dispatch_plot(const Field& capture, std::vector<Field> dispatches, double origin) {
  Plot plot{.title = "Dispatches and draws", .x = {"Start", "ns"}, .y = {"Duration", "ns"}};
  const size_t all = dispatches.size() + capture["dispatches_omitted"].index(SIZE_MAX / 2).value_or(0);
  if (dispatches.size() > kMostDispatches) dispatches.erase(dispatches.begin() + kMostDispatches, dispatches.end());
  if (all > dispatches.size())
    plot.note = fmt::format("{} of {}: the longest of those that are listed.", dispatches.size(), all);
  std::map<std::string, size_t> line_of;
  for (const Field& dispatch : dispatches) {
    const std::string name = dispatch["name"].text();
    const auto [place, is_new] = line_of.try_emplace(name, std::min(plot.lines.size(), kHues));
    if (place->second == plot.lines.size()) {
      const bool is_rest = plot.lines.size() == kHues;
      plot.lines.push_back({is_rest ? "others" : shortened_name(name), is_rest ? kGrey : place->second, "points"});
    }
    plot.lines[place->second].points.push_back({.x = dispatch["start_ns"].number().value_or(origin) - origin,
                                                .y = dispatch["duration_ns"].number(),
                                                .note = place->second == kHues ? shortened_name(name) : ""});
  }
  plot.y.log = !dispatches.empty() &&
               *dispatches.front()["duration_ns"].number() > 100 * *dispatches.back()["duration_ns"].number();
  return plot;
}

Html activity_table(const std::vector<Field>& rows, double origin) {
  Table table({"*Name", ">Start", ">Duration", ">Waves", "Groups"}, kMostListed);
  for (const Field& row : rows) {
    const bool is_cut = row["complete"] && !row["complete"].is_true() && row["duration_ns"];
    table.add({row["name"].text(), time_text(row["start_ns"].number().value_or(origin) - origin),
               (is_cut ? "over " : "") + time_text(row["duration_ns"].number()), row["waves"].text(),
               row["groups"].text()});
  }
  return table.html();
}

Html pipeline_table(const Field& capture) {
  const std::vector<Field> pipelines = by_duration(capture["pipelines"]);
  Table table({"*Name", ">Count", ">Total", ""}, kMostListed);
  for (const Field& row : pipelines) {
    const double duration = *row["duration_ns"].number();
    table.add({row["name"].text(), row["count"].text(), time_text(duration),
               bar(duration / *pipelines.front()["duration_ns"].number())});
  }
  return table.html();
}

Html stream_table(const Field& capture) {
  Table table({">Engine", ">Waves", ">Cycles", ">Busy cycles", ">Peak waves", ">Occupancy"}, kMostListed);
  for (const Field& stream : capture["streams"].items()) {
    table.add({stream["shader_engine"].text(), stream["waves"].text(), number_text(stream["last_cycle"].number()),
               number_text(stream["busy_cycles"].number()), stream["peak_waves"].text(),
               percent_text(stream["occupancy"].number())});
  }
  return table.html();
}

Html instruction_table(const Field& capture) {
  std::vector<Field> kinds = capture["instructions"].members();
  std::ranges::stable_sort(kinds, std::greater(), &Field::number);
  double all = 0;
  for (const Field& kind : kinds) all += kind.number().value_or(0);
  Table table({"Kind", ">Count", ">Share", ""}, kMostListed);
  for (const Field& kind : kinds) {
    const double count = kind.number().value_or(0);
    if (count > 0) table.add({kind.key(), number_text(count), percent_text(count / all), bar(count / all)});
  }
  return table.html();
}

Html counter_table(const Field& capture) {
  Table table({"*Name", ">Lowest", ">Mean", ">Highest", "Unit"});
  for (const Field& row : capture["counters"].items()) {
    table.add({row["name"].text(), number_text(row["min"].number()), number_text(row["mean"].number()),
               number_text(row["max"].number()), row["unit"].text()});
  }
  return table.html();
}

void add_problems(Verdict& verdict, const Field& capture) {
  Table table({"", ">Offset", "*Problem", "*Remedy"}, kMostListed);
  for (const Field& problem : capture["problems"].items()) {
    const Tone tone = problem["severity"].text() == "error" ? Tone::kBad : Tone::kCaution;
    verdict.tone = std::min(verdict.tone, tone);
    verdict.outcome = verdict.tone == Tone::kBad ? "Has errors" : "Has warnings";
    table.add({tag(tone, problem["severity"].text()), problem["offset"].text(), problem["message"].text(),
               problem["remedy"].text()});
  }
  if (capture["timing"]["fixed_clock"]["source"].text() == "assumed")
    verdict.details += paragraph("The shader clock is unknown and was assumed, so the times are only relative.");
  verdict.details += table.html();
}

void add_capture(Page& page, const std::string& name, const Field& capture) {
  const std::vector<Field> dispatches = by_duration(capture["dispatches"]);
  std::vector<Field> longest = capture["longest_dispatches"].items();
  if (longest.empty()) longest = dispatches;
  const double origin = origin_of(capture);
  const Field device = capture["device"];

  Verdict verdict{
      .name = name,
      .about = joined({"GPU capture", device["name"].text(), device["generation"].text(), capture["api"].text()}),
      .outcome = "Read",
      .headline = "No dispatch or draw was traced"};
  if (!longest.empty()) {
    verdict.headline = joined({"The longest dispatch or draw is " + shortened_name(longest.front()["name"].text()),
                               time_text(longest.front()["duration_ns"].number())},
                              ", at ");
  }
  const std::vector<Field> streams = capture["streams"].items();
  const bool has_waves = std::ranges::any_of(streams, [](const Field& stream) { return stream["waves"].is_number(); });
  verdict.figures = {{"traced", time_text(capture["duration_ns"].number())},
                     {"dispatches", capture["totals"]["dispatch"]["count"].text()},
                     {"draws", capture["totals"]["draw"]["count"].text()},
                     {"barriers", capture["totals"]["barrier"]["count"].text()},
                     {"waves", has_waves ? number_text(sum_of(streams, "waves")) : ""},
                     {"shader clock", hz_text(capture["clocks"]["shader"]["hz"])}};
  add_problems(verdict, capture);
  verdict.heed_status(capture);
  page.add(std::move(verdict));

  Html section =
      columns({draw(dispatch_plot(capture, dispatches, origin)),
               titled("Longest dispatches and draws", activity_table(longest, origin)),
               titled("Time by pipeline", pipeline_table(capture)),
               titled("Longest barriers", activity_table(capture["longest_barriers"].items(), origin)),
               titled("Longest user regions", activity_table(capture["longest_user_regions"].items(), origin)),
               titled("Waves and occupancy", stream_table(capture)),
               titled("Instruction mix, of the units that were traced", instruction_table(capture)),
               titled("Counters", counter_table(capture))});
  section += titled("Machine", list_of({{"GPU", joined({device["name"].text(), device["generation"].text(),
                                                        with_unit(device["shader_engines"].text(), "shader engines"),
                                                        size_text(device["memory_bytes"].number())})},
                                        {"Shader clock", clock_text(capture["clocks"]["shader"])},
                                        {"Memory clock", clock_text(capture["clocks"]["memory"])},
                                        {"CPU", capture["cpu"].text()}}));
  page.add("GPU capture", name, section);
}

}  // namespace

void add_captures(Page& page, const Result& result) {
  const std::vector<Field> captures = result.document["captures"].items();
  if (captures.empty()) return add_capture(page, result.name, result.document);
  if (result.document["error"]) {
    Verdict verdict{.name = result.name, .about = counted(captures.size(), "GPU capture")};
    verdict.heed_status(result.document);
    page.add(std::move(verdict));
  }
  for (const Field& capture : captures) add_capture(page, capture["file"].text(), capture);
}

}  // namespace rackgauge::html
