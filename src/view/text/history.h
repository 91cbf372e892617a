// The table of `history`: what each series did over a run of samples.
#pragma once

#include <map>

#include "base/time_range.h"
#include "result/agent.h"
#include "view/text/terminal.h"

namespace rackgauge {

class HistorySummary {
 public:
  // In the order of time.
  void add(const AgentSample& sample);

  // Series that did not change are only counted, unless `lists_all`.
  std::string text(bool lists_all, Style style) const;

 private:
  // Its figures are a gauge's values, or a counter's rates between two readings.
  struct Series {
    void add(double value, Nanos time);
    void add_figure(double figure, double weight);
    bool is_unchanged() const {
      return is_counter ? change == 0 && !was_reset : lowest == highest && (weights == 0 || !ends_unknown);
    }
    std::vector<std::string> row() const;

    std::string key;
    bool is_counter = false;
    bool was_reset = false;
    bool ends_unknown = false;  // Its last value was NaN or infinite, as a textfile's may be.
    size_t readings = 0;
    double last_value = 0;
    Nanos last_time = 0;
    double change = 0;
    double lowest = 0;
    double highest = 0;
    double latest = 0;
    double sum = 0;
    double weights = 0;
  };

  struct Source {
    std::string name;
    std::vector<Series> series;
    std::map<std::string, size_t> places;  // In `series`, by key.
    size_t samples = 0;
    size_t faults = 0;
    std::string fault;  // The last.
  };

  static std::string heading_of(const Source& source, size_t folded, Style style);

  std::string host_;
  TimeSpan span_;
  std::vector<Source> sources_;
};

}  // namespace rackgauge
