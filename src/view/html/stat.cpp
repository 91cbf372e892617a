#include "view/html/stat.h"

#include <map>

#include "base/text.h"
#include "base/time.h"
#include "view/html/envelope.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostFigures = 6;
constexpr size_t kMostCharts = 24;

std::string value_text(const Field& figure) {
  const std::string unit = figure["unit"].text();
  return unit == "ns" ? time_text(figure["value"].number()) : with_unit(number_text(figure["value"].number()), unit);
}

Html table_of(const Field& figures) {
  Table table({"*Name", ">Value", ">Counted for", "*Notes"});
  std::map<std::string, std::vector<std::string>> missing;  // By the reason.
  for (const Field& figure : figures.items()) {
    if (!figure["value"]) {
      missing[joined({figure["reason"].text(), figure["remedy"].text()}, "; ")].push_back(figure["name"].text());
      continue;
    }
    Html notes = figure["attention"].is_true() ? tag(Tone::kCaution, "past its threshold") : Html();
    if (figure["scaled"].is_true()) notes += tag(Tone::kPlain, "scaled");
    notes += figure["note"].text();
    table.add({figure["name"].text(), value_text(figure), percent_text(figure["running_share"].number()), notes});
  }
  Html all = table.html();
  for (const auto& [reason, names] : missing)
    all += note(joined({joined(names) + " could not be counted", reason}, ": "));
  return all;
}

Html charts_of(const Records& intervals) {
  struct Trend {
    std::string unit;
    Envelope envelope;
  };
  std::map<std::pair<bool, std::string>, Trend> all;  // Metrics first.
  intervals([&](const Field& interval) {
    const double length = interval["length_s"].number().value_or(0);
    if (length <= 0) return;
    const double middle = interval["start_s"].number().value_or(0) + length / 2;
    for (const bool is_count : {false, true}) {
      for (const Field& figure : interval[is_count ? "counts" : "metrics"].items()) {
        const std::optional<double> value = figure["value"].number();
        if (!value) continue;
        Trend& trend = all[{is_count, figure["name"].text()}];
        trend.unit = figure["unit"].text();
        trend.envelope.add(middle, is_count ? *value / length : *value, length);
      }
    }
  });
  std::vector<Html> charts;
  for (const auto& [key, trend] : all) {
    if (charts.size() == kMostCharts) break;
    const auto& [is_count, name] = key;
    const std::string unit = is_count ? trend.unit + "/s" : trend.unit.empty() ? "value" : trend.unit;
    charts.push_back(draw({.title = name,
                           .x = {"Time", "s"},
                           .y = {"", unit},
                           .size = "medium",
                           .lines = {{"", 0, "solid", trend.envelope.points()}}}));
  }
  Html html = columns(charts);
  if (all.size() > kMostCharts) html += note(fmt::format("The first {} of {} are drawn.", kMostCharts, all.size()));
  return html;
}

}  // namespace

void add_stat(Page& page, const Result& result, const Records& intervals) {
  const Field document = result.document;
  const Field command = document["command"];
  Verdict verdict{.name = result.name,
                  .about = joined({"stat", document["host"]["name"].text(), document["uarch"].text(),
                                   date_text(document["start_unix_ns"].number())}),
                  .outcome = "Counted"};
  size_t measured = 0;
  size_t missing = 0;
  for (const char* list : {"metrics", "counts"}) {
    for (const Field& figure : document[list].items()) {
      ++(figure["value"] ? measured : missing);
      if (figure["value"] && measured <= kMostFigures)
        verdict.figures.emplace_back(figure["name"].text(), value_text(figure));
    }
  }
  const std::optional<double> window = document["window_s"].number();
  verdict.headline = counted(measured, "figure") + (window ? " over " + time_text(*window * kSecond) : "") +
                     (missing > 0 ? fmt::format(", and {} that could not be counted", missing) : "");
  if (command["exit_status"].number().value_or(0) != 0) {
    verdict.tone = Tone::kCaution;
    verdict.details = paragraph(fmt::format("The command ended with status {}.", command["exit_status"].text()));
  }
  verdict.heed_status(document);
  page.add(std::move(verdict));

  Html section =
      columns({titled("Metrics", table_of(document["metrics"])), titled("Counts", table_of(document["counts"]))});
  section += charts_of(intervals);
  section += list_of({{"Command", command_line(command["words"])},
                      {"Counted", document["target"].text()},
                      {"CPU", document["cpuid"].text()}});
  page.add("CPU counters", result.name, section);
}

}  // namespace rackgauge::html
