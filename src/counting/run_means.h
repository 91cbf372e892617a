// The means and spreads of `stat --repeat`.
#pragma once

#include <map>

#include "result/cpu.h"

namespace rackgauge::cpu {

// Welford's running mean and variance.
class RunningMean {
 public:
  void add(double value);

  size_t count() const { return count_; }
  std::optional<double> mean() const { return count_ == 0 ? std::nullopt : std::optional(mean_); }
  // The standard error of the mean, as a share of it: perf's "+-". Nothing for one value, and 0 if all are 0.
  std::optional<double> spread() const;

 private:
  size_t count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

class RunMeans {
 public:
  void add(const StatInterval& total, const CountedCommand& program, bool failed);
  // Fills in the runs, the window, the figures and the program. Its status is that of the first run that failed.
  void store(StatResult& result) const;

 private:
  class FigureMean {
   public:
    void add(const StatFigure& figure);
    StatFigure figure(size_t runs) const;
    const std::string& name() const { return shown_.name; }

    std::vector<std::optional<double>> values;

   private:
    StatFigure shown_;
    RunningMean value_;
    RunningMean running_share_;
    RunningMean running_ns_;
    bool scaled_ = false;
    size_t beyond_threshold_ = 0;
  };
  struct Figures {
    std::vector<FigureMean> counts;
    std::vector<FigureMean> metrics;
  };

  static void add_each(std::vector<FigureMean>& means, const std::vector<StatFigure>& figures, bool keep_values);
  std::vector<StatFigure> means_of(const std::vector<FigureMean>& means) const;

  std::vector<StatRun> runs_;
  CountedCommand program_;
  bool has_failed_ = false;
  RunningMean length_;
  RunningMean user_s_;
  RunningMean system_s_;
  Figures total_;
  std::map<unsigned, Figures> cpus_;
};

}  // namespace rackgauge::cpu
