#include "counting/run_means.h"

#include <cmath>

namespace rackgauge::cpu {

void RunningMean::add(double value) {
  const double step = value - mean_;
  mean_ += step / static_cast<double>(++count_);
  squares_ += step * (value - mean_);
}

std::optional<double> RunningMean::spread() const {
  if (count_ < 2) return std::nullopt;
  const auto count = static_cast<double>(count_);
  return mean_ == 0 ? 0 : std::sqrt(squares_ / (count - 1) / count) / std::abs(mean_);
}

void RunMeans::FigureMean::add(const StatFigure& figure) {
  // A run with a value says more than one without, and one with a note more still.
  if (!shown_.value || (figure.value && shown_.note.empty())) shown_ = figure;
  if (!figure.value) return;
  value_.add(*figure.value);
  if (figure.running_share) running_share_.add(*figure.running_share);
  if (figure.running_ns) running_ns_.add(*figure.running_ns);
  scaled_ |= figure.scaled;
  beyond_threshold_ += figure.attention == true ? 1 : 0;
}

StatFigure RunMeans::FigureMean::figure(size_t runs) const {
  StatFigure mean = shown_;
  mean.values = values;
  if (!mean.value) return mean;
  mean.value = value_.mean();
  mean.spread = value_.spread();
  mean.running_share = running_share_.mean();
  mean.running_ns = running_ns_.mean();
  mean.scaled = scaled_;
  if (mean.attention) mean.attention = 2 * beyond_threshold_ > value_.count();
  if (value_.count() < runs)
    mean.note +=
        fmt::format("{}only {} of the {} runs gave a value", mean.note.empty() ? "" : "; ", value_.count(), runs);
  return mean;
}

void RunMeans::add_each(std::vector<FigureMean>& means, const std::vector<StatFigure>& figures, bool keep_values) {
  for (size_t index = 0; index < figures.size(); ++index) {
    const auto is_its_own = [&](const FigureMean& mean) { return mean.name() == figures[index].name; };
    // A CPU's list lacks what is counted elsewhere, and that may differ in a run in which an event failed to open.
    auto mean = index < means.size() && is_its_own(means[index]) ? means.begin() + static_cast<ptrdiff_t>(index)
                : index >= means.size()                          ? means.end()
                                                                 : std::ranges::find_if(means, is_its_own);
    if (mean == means.end()) mean = means.emplace(means.end());
    mean->add(figures[index]);
    if (keep_values) mean->values.push_back(figures[index].value);
  }
}

void RunMeans::add(const StatInterval& total, const CountedCommand& program, bool failed) {
  if (!has_failed_) program_ = program;
  has_failed_ |= failed;
  runs_.push_back({total.start, total.length, program.exit_status});
  length_.add(static_cast<double>(total.length));
  user_s_.add(program.user_s.value_or(0));
  system_s_.add(program.system_s.value_or(0));
  add_each(total_.counts, total.counts, true);
  add_each(total_.metrics, total.metrics, true);
  for (const StatCpu& cpu : total.cpus) {
    add_each(cpus_[cpu.cpu].counts, cpu.counts, false);
    add_each(cpus_[cpu.cpu].metrics, cpu.metrics, false);
  }
}

std::vector<StatFigure> RunMeans::means_of(const std::vector<FigureMean>& means) const {
  std::vector<StatFigure> figures;
  figures.reserve(means.size());
  for (const FigureMean& mean : means) figures.push_back(mean.figure(runs_.size()));
  return figures;
}

void RunMeans::store(StatResult& result) const {
  if (runs_.empty()) return;
  result.runs = runs_;
  result.window = std::llround(length_.mean().value_or(0));
  result.window_spread = length_.spread();
  result.counts = means_of(total_.counts);
  result.metrics = means_of(total_.metrics);
  for (const auto& [cpu, figures] : cpus_)
    result.cpus.push_back({cpu, means_of(figures.counts), means_of(figures.metrics)});
  // The run that cut the series short is in no mean, but how it ended still matters.
  if (has_failed_ || !result.program || !result.command_failed()) result.program = program_;
  result.program->user_s = user_s_.mean();
  result.program->system_s = system_s_.mean();
}

}  // namespace rackgauge::cpu
