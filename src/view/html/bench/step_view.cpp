// One step from close up.

#include "view/bench_words.h"
#include "view/html/bench/shown_run.h"

namespace rackgauge::html {
namespace {

// The thinnest band that marks a stall, as a share of the step. A thinner one would not fill a pixel.
constexpr double kThinnestBand = 0.002;
constexpr size_t kMostStallRows = 8;
constexpr size_t kMostStrips = 16;

size_t colour_of(Cause cause) { return kFirstCauseColour + static_cast<size_t>(cause); }

void add_stalls(Plot& plot, const Tail& tail, double end) {
  for (const auto& [name, cause] : kCauses) {
    Line line{fmt::format("{} stall", name), colour_of(cause), "stalls"};
    for (const TailStall& stall : tail.stalls) {
      if (stall.cause != cause) continue;
      const double start = to_seconds(stall.start);
      const double length = to_seconds(stall.length);
      line.points.push_back(
          {.x = std::min(start, end),
           .y = stall.length,
           .note = fmt::format("{} at {}{}{}", stall.kind ? name_of(kStallKinds, *stall.kind) : "stalled",
                               format_time(stall.start), stall.culprit.empty() ? "" : " by ", stall.culprit)});
      if (length > kThinnestBand * end) plot.bands.push_back({start, start + length, line.colour});
    }
    plot.lines.push_back(std::move(line));
  }
}

// A count as a rate, a time as a percentage of one CPU, and a metric as it is.
Line counter_line(const ShownStep& step, const CounterInfo& counter, RunEnd end) {
  const Line style{std::string(name_of(kRunEnds, end)), colour_of(cause_of(end))};
  return over_time(step, style, [&](const IntervalResult& interval) -> std::optional<double> {
    if (!interval.counters) return std::nullopt;
    const std::optional<double> value = (*interval.counters)[end].value(counter);
    if (!value || counter.is_metric()) return value;
    return *value * (counter.is_time() ? 100.0 / kSecond : 1) / to_seconds(interval.length);
  });
}

Html time_charts(const ShownStep& step, const ShownRun& run) {
  if (step->intervals.empty()) return {};
  const double end = to_seconds(step->intervals.back().start + step->intervals.back().length);
  Plot latency{.title = "Latency over time",
               .x = {"Time in the step", "s", false, end},
               .y = {"Response time", "ns", true},
               .lines = {over_time(step, {"max", kGrey}, &IntervalResult::max_ns),
                         over_time(step, {"p99", kDark}, &IntervalResult::p99_ns)},
               .rules = run.limit_rules};
  if (step->turns > 1) latency.note = "The step was measured in turns. Other steps ran in the pauses between them.";
  if (step->tail) add_stalls(latency, *step->tail, end);
  Html charts = draw(latency);
  const auto strip = [&](std::string title, std::string unit, std::vector<Line> lines) {
    return draw({.title = std::move(title),
                 .x = latency.x,
                 .y = {"", std::move(unit)},
                 .size = "strip",
                 .lines = std::move(lines),
                 .bands = latency.bands});
  };
  charts += strip("completed", "ops/s",
                  {over_time(step, {"", kDark}, [](const IntervalResult& each) { return if_known(each.ops_per_s); })});

  size_t strips = 0;
  const auto has_moved = [](const Line& line) {
    return std::ranges::any_of(line.points, [](const Point& point) { return point.y.value_or(0) != 0; });
  };
  for (const CounterInfo& counter : run->counter_info) {
    std::vector lines = {counter_line(step, counter, RunEnd::kClient), counter_line(step, counter, RunEnd::kServer)};
    if (std::ranges::none_of(lines, has_moved) || ++strips > kMostStrips) continue;
    charts += strip(counter.label,
                    counter.is_metric() ? "value"
                    : counter.is_time() ? "% of a CPU"
                                        : "/s",
                    std::move(lines));
  }
  if (strips > kMostStrips) charts += note(fmt::format("The first {} of {} counters are drawn.", kMostStrips, strips));
  return charts;
}

Html counter_tables(const ShownStep& step, const ShownRun& run) {
  if (!step->counters) return {};
  Table totals({"Counter", ">Client", ">per op", ">Server", ">per op"});
  Dictionary<std::string> absent;  // Each reason, and the counters that it is given for.
  for (const CounterInfo& counter : run->counter_info) {
    const auto text_of = counter.is_time() ? time_text : number_text;
    std::vector<Html> cells = {counter.label};
    std::set<std::string_view> reasons;
    for (const CounterTotals* end : {&step->counters->client, &step->counters->server}) {
      cells.emplace_back(text_of(end->value(counter)));
      cells.emplace_back(text_of(end->value_per_op(counter)));
      reasons.insert(end->reason(counter));
    }
    if (!cells[1].empty() || !cells[3].empty()) totals.add(std::move(cells));
    reasons.erase("");
    for (const std::string_view reason : reasons) {
      auto row = std::ranges::find(absent, reason, &decltype(absent)::value_type::first);
      if (row == absent.end()) row = absent.emplace(row, reason, "");
      row->second = joined({row->second, counter.label});
    }
  }
  Html why;
  for (const auto& [reason, names] : absent) why += note(fmt::format("{}: {}.", names, reason));
  return titled("Counters of the whole step", totals.html() += folded("What was not counted, and why", why));
}

Html stall_table(const Tail& tail) {
  Table table({"Where", "How", ">Worker", ">At", ">For"}, kMostStallRows);
  for (const TailStall& stall : tail.stalls) {
    const std::string kind(stall.kind ? name_of(kStallKinds, *stall.kind) : "");
    table.add({name_of(kCauses, stall.cause), stall.culprit.empty() ? kind : "by " + stall.culprit,
               stall.worker ? Html(*stall.worker) : Html(), format_time(stall.start), format_time(stall.length)});
  }
  return titled("Longest stalls", table.html());
}

std::string whole_percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

Html culprit_table(const Tail& tail) {
  Html notes;
  for (const auto& [name, end] : kRunEnds) {
    const auto reason = std::ranges::find(tail.reasons, fmt::format("{}_culprits", name),
                                          [](const auto& entry) { return entry.first; });
    if (reason != tail.reasons.end())
      notes += note(fmt::format("No process is named at the {}: {}.", name, reason->second));
  }
  if (tail.lost_switch_records > 0)
    notes += note(fmt::format("{} of context switches were lost.", counted(tail.lost_switch_records, "record")));
  if (tail.culprits.empty()) return notes;
  Table table({">Share", "Culprit", ">Took"});
  for (const Culprit& culprit : tail.culprits)
    table.add({whole_percent(culprit.share), describe_culprit(culprit), format_time(culprit.time)});
  return titled("Who took the CPU", table.html() += notes);
}

// Null if the step has no tail, or none of it has a cause.
const Tail* attributed_tail(const ShownStep& step) {
  const std::optional<Tail>& tail = step->tail;
  return tail && tail->shares[tail->shares.largest()] > 0 ? &*tail : nullptr;
}

Html stacked_bar(const TailShares& shares) {
  Html pieces;
  for (const auto& [name, cause] : kCauses) {
    if (shares[cause] <= 0) continue;
    pieces += markup(R"html(<span style="width:{};background:var(--c{})"></span>)html", percent_text(shares[cause]),
                     colour_of(cause));
  }
  return markup(R"(<span class="stack">{}</span>)", pieces);
}

}  // namespace

Html flag_tags(const ShownStep& step) {
  Html tags = step.unfinished ? tag(Tone::kCaution, "unfinished") : Html();
  for (const Flag flag : step->flags) tags += tag(Tone::kCaution, name_of(kFlags, flag));
  for (const Remark remark : step->remarks) tags += tag(Tone::kPlain, name_of(kRemarks, remark));
  return tags;
}

Html tail_paragraph(const ShownStep& step, std::string_view lead) {
  const Tail* const tail = attributed_tail(step);
  if (tail == nullptr) return {};
  Html legend;
  for (const auto& [name, cause] : kCauses) {
    legend += markup("<span>{}{} {}</span>", key(colour_of(cause)), name,
                     tail->shares.observed(cause) ? whole_percent(tail->shares[cause]) : "not observed");
  }
  return markup(R"(<p>{}{}.</p><div class="shares">{}{}</div>)", lead, tail->verdict, stacked_bar(tail->shares),
                legend);
}

Html tail_cell(const ShownStep& step) {
  const Tail* const tail = attributed_tail(step);
  if (tail == nullptr) return {};
  const Cause first = tail->shares.largest();
  return markup("{}{}&nbsp;{}", stacked_bar(tail->shares), name_of(kCauses, first), whole_percent(tail->shares[first]));
}

Html step_view(const ShownStep& step, const ShownRun& run, bool with_verdict) {
  Html view;
  if (with_verdict) {
    view = paragraph(flag_tags(step));
    const Html tail = tail_paragraph(step, "");
    const std::string& reason = step->reasons.tail;
    view += tail.empty() && !reason.empty() ? note("The tail is not explained: " + reason + '.') : tail;
  }
  view += note(window_words(*step.result));
  Html aside = draw(step_percentiles(step, run));
  aside += time_table(step);
  aside += worker_table(step);
  if (step->tail) aside += culprit_table(*step->tail);
  if (step->tail) aside += stall_table(*step->tail);
  aside += counter_tables(step, run);
  const Html charts = time_charts(step, run);
  if (charts.empty()) return view += aside;
  return view +=
         aside.empty() ? charts : markup(R"(<div class="aside"><div>{}</div><div>{}</div></div>)", charts, aside);
}

}  // namespace rackgauge::html
