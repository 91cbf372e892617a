// An agent's recording as `report` and `timeline` read it: its files in order, within a range of time, and in periods.
#pragma once

#include <map>
#include <span>

#include "base/output_file.h"
#include "base/time_range.h"
#include "result/agent.h"
#include "result/saved_file.h"

namespace rackgauge {

struct SavedRecording {
  struct Piece {
    size_t index;  // Among the files that were given.
    SavedFile file;
  };

  // Returns a warning for each piece of which lines had to be left out.
  [[nodiscard]] std::vector<std::string> for_each_sample(
      const std::function<void(const AgentSample&, const Piece&)>& take) const;

  std::vector<Piece> pieces;  // The oldest first.
  std::optional<TimeSpan> range;
};

// The recordings among `files`, in the order in which they were named. Files of one host that do not overlap in time
// are pieces of one recording. Those with no sample in `range` are left out, and `warn` hears of a recording that
// loses all. Throws if a range is given and none is left.
std::vector<SavedRecording> find_recordings(std::span<const SavedFile> files, const TimeRange& range, const Sink& warn);

// Finds where one host's samples pause. No rate is taken across a gap, and each period is shown by itself.
class PeriodSplitter {
 public:
  enum class Break { kNone, kGap, kPeriod };

  // The last period takes whatever follows, gaps and all.
  static constexpr size_t kMostPeriods = 16;

  // What lies between the sample before and this one, whose `time` may be on any clock.
  Break add(const AgentSample& sample, Nanos time);

  // The time between two samples of the source that is read most often. None until one has two since the last gap.
  std::optional<Nanos> interval() const;

 private:
  struct Source {
    Nanos time = 0;
    std::optional<Nanos> interval;
  };

  bool is_gap(Nanos pause) const;

  std::map<std::string, Source> sources_;
  std::optional<Nanos> time_;
  Nanos period_start_ = 0;
  Nanos last_gap_ = 0;
  size_t periods_ = 1;
};

}  // namespace rackgauge
