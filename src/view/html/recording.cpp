#include <deque>
#include <unordered_map>

#include "result/agent.h"
#include "view/html/downsampler.h"
#include "view/html/recording_charts.h"
#include "view/html/sections.h"

namespace rackgauge::html {
namespace {

constexpr std::string_view kCpuTitle = kChartedFamilies.front().title;
constexpr const char* kBusy = "busy";
constexpr size_t kMostFaultsNamed = 5;

const ChartedFamily* find_family(std::string_view key) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const ChartedFamily*> all;
    for (const ChartedFamily& family : kChartedFamilies) all[family.name] = &family;
    return all;
  }();
  const auto found = by_name.find(metric_name(key));
  return found == by_name.end() ? nullptr : found->second;
}

// From name{label="value"}, as Prometheus writes it.
std::map<std::string, std::string> parse_labels(std::string_view key) {
  std::map<std::string, std::string> labels;
  for (size_t at = key.find('{'), equals = 0; at < key.size() && (equals = key.find("=\"", at)) < key.size(); ++at) {
    std::string& value = labels[std::string(key.substr(at + 1, equals - at - 1))];
    for (at = equals + 2; at < key.size() && key[at] != '"'; ++at) {
      if (key[at] == '\\' && at + 1 < key.size()) ++at;
      value += key[at];
    }
  }
  return labels;
}

std::string duration_text(double seconds) { return format_long_time(seconds * kSecond); }

struct Chart {
  const ChartedFamily* family;
  std::map<std::string, Downsampler> lines;
};

struct SourceFault {
  SourceState state = SourceState::kOk;
  std::string reason;
  uint64_t samples = 0;
};

// One period of one host's samples.
class RecordedPeriod {
 public:
  // `boot` is that of the period before.
  explicit RecordedPeriod(std::string boot) : boot_(std::move(boot)) {}

  const std::string& boot() const { return boot_; }
  std::string dates() const {
    return joined({date_text(times_.first * kSecond), date_text(times_.last * kSecond)}, " to ");
  }
  std::string name() const {
    return files_.size() == 1 ? files_.front()
                              : fmt::format("{} and {}", files_.back(), counted(files_.size() - 1, "earlier file"));
  }

  void add(const AgentSample& sample, const std::string& file, bool follows_gap) {
    if (files_.empty() || files_.back() != file) files_.push_back(file);
    gaps_ += follows_gap ? 1 : 0;
    const double now = to_seconds(sample.unix_ns);
    times_.add({now, now, 0, 1});
    // Counters start again at a boot, and what they did within a gap is not known.
    if (sample.host.boot_id != boot_ || follows_gap) {
      boots_ += boot_.empty() || sample.host.boot_id == boot_ ? 0 : 1;
      boot_ = sample.host.boot_id;
      for (auto& [key, series] : series_) series.read_at.reset();
    }
    for (const SourceSample& source : sample.sources) {
      if (const SourceState state = source.state.value_or(SourceState::kOk); state > SourceState::kAbsent) {
        SourceFault& fault = source_faults_[source.name];
        fault = {state, source.reason, fault.samples + 1};
      }
      add_values(source.values, now, source.monotonic_ns != 0 ? to_seconds(source.monotonic_ns) : now);
    }
  }

  Verdict verdict(const std::string& name, const std::string& host) const {
    Verdict verdict{.name = name,
                    .about = joined({"agent recording", host, date_text(times_.first * kSecond)}),
                    .outcome = "Recorded"};
    const auto samples = static_cast<uint64_t>(times_.weight);
    verdict.headline =
        samples == 1 ? "One sample, which gives no rates" : duration_text(times_.last - times_.first) + " of samples";
    if (const auto cpu = charts_.find(std::string(kCpuTitle));
        cpu != charts_.end() && cpu->second.lines.contains(kBusy)) {
      const Downsampler::Bucket& busy = cpu->second.lines.at(kBusy).whole();
      verdict.headline = fmt::format("Over {}, the CPUs were {:.0f}% busy, and {:.0f}% at most",
                                     duration_text(times_.last - times_.first), busy.mean(), busy.max);
      verdict.figures.emplace_back("busiest at", date_text(busy.time_of_max * kSecond));
    }
    verdict.figures.emplace_back("samples", samples);
    if (boots_ > 0) verdict.figures.emplace_back("reboots", boots_);
    if (gaps_ > 0) verdict.figures.emplace_back("gaps", gaps_);
    verdict.details = paragraph(faults());
    for (const auto& [source, fault] : source_faults_) {
      verdict.details +=
          note(joined({fmt::format("The source {} was {} in {}", source, name_of(kSourceStates, fault.state),
                                   counted(fault.samples, "sample")),
                       fault.reason},
                      ": "));
      if (fault.state != SourceState::kForbidden) verdict.tone = Tone::kCaution;
    }
    return verdict;
  }

  Html section() const {
    std::multimap<const ChartedFamily*, std::string> titles;  // In the order of kChartedFamilies.
    for (const auto& [title, chart] : charts_) titles.emplace(chart.family, title);
    std::vector<Html> plots;
    std::vector<std::string> quiet;
    Table table({"Chart", "*Line", ">Lowest", ">Mean", ">Highest", "Unit", "Highest at"});
    for (const auto& [family, title] : titles) {
      const Plot plot = make_plot(title, charts_.at(title), table);
      plots.push_back(draw(plot));
      const auto has_samples = [](const auto& line) { return !line.second.empty(); };
      if (plot.lines.empty() && std::ranges::any_of(charts_.at(title).lines, has_samples)) quiet.push_back(title);
    }
    Html all = columns(plots);
    all += note(
        "Where a point stands for many samples, the line is their mean and the shade reaches their peak. For memory, "
        "disk space, clocks and the number of GPUs that are up, the shade reaches the lowest value instead.");
    if (!quiet.empty()) all += note(fmt::format("Zero throughout: {}.", joined(quiet)));
    all += folded("These charts as a table", table.html());
    return all += titled("Machine", list_of(Facts(facts_.begin(), facts_.end())));
  }

 private:
  struct ChartedSeries {
    Downsampler* line = nullptr;
    std::string mode;
    double value = 0;
    std::optional<double> read_at;
  };

  std::string faults() const {
    const auto chart = charts_.find(std::string(kFaultsTitle));
    if (chart == charts_.end()) return {};
    std::multimap<double, std::string, std::greater<>> by_count;
    for (const auto& [name, line] : chart->second.lines) {
      if (line.whole().sum > 0) by_count.emplace(line.whole().sum, name);
    }
    std::vector<std::string> parts;
    for (const auto& [count, name] : by_count) {
      if (parts.size() <= kMostFaultsNamed)
        parts.push_back(parts.size() < kMostFaultsNamed ? fmt::format("{} {}", name, number_text(count)) : "and more");
    }
    return parts.empty() ? "" : fmt::format("{}: {}.", kFaultsTitle, joined(parts));
  }

  Downsampler& find_line(const ChartedFamily& family, const std::string& title, const std::string& name) {
    return charts_.try_emplace(title, Chart{&family}).first->second.lines[name];
  }

  ChartedSeries& find_series(std::string_view key, const ChartedFamily& family) {
    const auto found = series_.find(key);
    if (found != series_.end()) return found->second;
    std::map<std::string, std::string> labels = parse_labels(key);
    std::string title(family.title);
    if (family.drawing == ChartedFamily::kByMetric) title += ' ' + std::exchange(labels["metric"], "");
    if (family.drawing == ChartedFamily::kMean) labels.clear();
    labels.erase("path");
    if (labels.contains("mountpoint")) labels = {{"mountpoint", labels["mountpoint"]}};
    std::string name;
    for (const auto& [label, value] : labels)
      name = joined({name, label == "gpu" || label == "port" ? label : "", value}, " ");
    name = joined({name, std::string(family.line)}, " ");
    return series_[std::string(key)] = {&find_line(family, title, name.empty() ? "host" : name), labels["mode"]};
  }

  void add_facts(std::string_view key) {
    if (!key.starts_with("node_uname_info") && !key.starts_with("rackgauge_cpu_info")) return;
    std::map<std::string, std::string> labels = parse_labels(key);
    if (key.starts_with("node"))
      facts_["Kernel"] = joined({labels["release"], labels["machine"]});
    else
      facts_["CPU"] = joined({labels["vendor"], labels["uarch"]});
  }

  void add_values(const Dictionary<double>& values, double now, double read_at) {
    std::vector<std::pair<const ChartedSeries*, double>> modes;
    double all_modes = 0;
    double middle = now;
    std::map<Downsampler*, Downsampler::Bucket> means;
    for (const auto& [key, number] : values) {
      const ChartedFamily* const family = find_family(key);
      if (family == nullptr) add_facts(key);
      if (family == nullptr || std::isnan(number)) continue;
      ChartedSeries& series = find_series(key, *family);
      const double value = number * family->scale;
      const double gain = value - std::exchange(series.value, value);
      const double seconds = read_at - std::exchange(series.read_at, read_at).value_or(read_at);
      const bool has_rate = seconds > 0 && gain >= 0;
      if (family->drawing == ChartedFamily::kMean) {
        means[series.line].add({.sum = value, .weight = 1});
      } else if (family->drawing == ChartedFamily::kCpuModes) {
        if (has_rate) all_modes += modes.emplace_back(&series, gain).second;
        middle = now - seconds / 2;
      } else if (is_counter(family->name)) {
        if (has_rate) series.line->add(now - seconds / 2, gain / seconds, seconds);
      } else {
        series.line->add(now, value);
      }
    }
    for (const auto& [line, mean] : means) line->add(now, mean.mean());
    if (all_modes == 0) return;
    double busy = 0;
    for (const auto& [series, gain] : modes) {
      if (series->mode != "idle") series->line->add(middle, 100 * gain / all_modes, all_modes);
      if (series->mode != "idle" && series->mode != "iowait") busy += gain;
    }
    find_line(kChartedFamilies.front(), std::string(kCpuTitle), kBusy).add(middle, 100 * busy / all_modes, all_modes);
  }

  static Plot make_plot(const std::string& title, const Chart& chart, Table& table) {
    std::vector<std::pair<const std::string*, const Downsampler*>> lines;
    for (const auto& [name, line] : chart.lines) {
      if (!line.empty() && (line.whole().min != 0 || line.whole().max != 0)) lines.emplace_back(&name, &line);
    }
    const ChartedFamily& family = *chart.family;
    const bool falls = family.drawing == ChartedFamily::kFalling || family.drawing == ChartedFamily::kMean;
    std::ranges::stable_sort(
        lines, {}, [&](const auto& each) { return falls ? each.second->whole().min : -each.second->whole().max; });
    Plot plot{.title = title, .x = {"Time", "unix"}, .y = {"", std::string(family.unit)}, .size = "medium"};
    for (const auto& [name, line] : lines) {
      const Downsampler::Bucket& whole = line->whole();
      table.add({title, *name, number_text(whole.min), number_text(whole.mean()), number_text(whole.max), family.unit,
                 date_text(whole.time_of_max * kSecond)});
      if (plot.lines.size() < kHues) plot.lines.push_back({*name, plot.lines.size(), "solid", line->points(falls)});
    }
    if (lines.size() > kHues)
      plot.note = fmt::format("The {} {} of {} lines.", kHues, falls ? "lowest" : "highest", lines.size());
    return plot;
  }

  Downsampler::Bucket times_;
  std::string boot_;
  uint64_t boots_ = 0;
  uint64_t gaps_ = 0;
  std::vector<std::string> files_;
  std::map<std::string, ChartedSeries, std::less<>> series_;
  std::map<std::string, Chart> charts_;
  std::map<std::string, SourceFault> source_faults_;
  std::map<std::string, std::string> facts_;
};

struct RecordedHost {
  void add(const AgentSample& sample, const std::string& file) {
    const PeriodSplitter::Break found = splitter.add(sample, sample.unix_ns);
    if (periods.empty() || found == PeriodSplitter::Break::kPeriod)
      periods.emplace_back(periods.empty() ? "" : periods.back().boot());
    periods.back().add(sample, file, found == PeriodSplitter::Break::kGap);
  }

  PeriodSplitter splitter;
  std::deque<RecordedPeriod> periods;
};

}  // namespace

std::vector<std::string> add_recording(Page& page, std::span<const std::string> names,
                                       const SavedRecording& recording) {
  std::map<std::string, RecordedHost> hosts;
  std::vector<std::string> warnings =
      recording.for_each_sample([&](const AgentSample& sample, const SavedRecording::Piece& piece) {
        hosts[sample.host.name].add(sample, names[piece.index]);
      });
  for (const auto& [host, recorded] : hosts) {
    const size_t count = recorded.periods.size();
    for (size_t number = 1; const RecordedPeriod& period : recorded.periods) {
      const std::string label = joined({period.name(), hosts.size() > 1 ? host : "",
                                        count > 1 ? fmt::format("period {} of {}", number++, count) : ""});
      Verdict verdict = period.verdict(label, host);
      if (recording.range) verdict.details += note(fmt::format("Only samples {} are shown.", recording.range->text()));
      if (!warnings.empty()) {
        verdict.tone = Tone::kCaution;
        verdict.details +=
            paragraph("The file is cut short or damaged, and the samples that cannot be read are left out.");
      }
      page.add(std::move(verdict));
      page.add("Recording", joined({label, count > 1 ? period.dates() : ""}, ": "), period.section());
    }
  }
  return warnings;
}

}  // namespace rackgauge::html
