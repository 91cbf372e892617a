// What one end found out about its workers' gaps, as it keeps that and as a server sends it.
#pragma once

#include "result/bench/culprit.h"

namespace rackgauge {

// A part of a gap, and the number of its culprit.
struct TakenSpan {
  Nanos start = 0;
  Nanos end = 0;
  size_t culprit = 0;
};

struct WorkerCulprits {
  static constexpr size_t kMost = 64;

  void add_span(const TakenSpan& span) {
    numbers.insert(numbers.end(), {span.start, span.end, static_cast<Nanos>(span.culprit)});
  }
  // Leaves out a span that names no culprit.
  std::vector<TakenSpan> spans() const {
    std::vector<TakenSpan> all;
    for (size_t at = 0; at + 2 < numbers.size(); at += 3) {
      const auto culprit = static_cast<size_t>(numbers[at + 2]);
      if (culprit < culprits.size()) all.push_back({numbers[at], numbers[at + 1], culprit});
    }
    return all;
  }
  void move_times(auto time_of) {
    for (size_t at = 0; at < numbers.size(); ++at) {
      if (at % 3 != 2) numbers[at] = time_of(numbers[at]);
    }
  }

  std::vector<Culprit> culprits;  // Without their ends and shares.
  std::vector<Nanos> numbers;     // For each span: start, end and culprit. Numbers are read far faster than objects.
  RACKGAUGE_FIELDS(culprits, keyed("taken", numbers))
};

struct EndCulprits {
  // Takes out all that a client may not be told: the names and pids of processes, and the names of cgroups.
  void withhold_names();
  // Brings what a peer sent within the limits.
  void make_safe(Nanos longest_time);
  void move_times(auto time_of) {
    for (WorkerCulprits& worker : answering) worker.move_times(time_of);
    for (WorkerCulprits& worker : offering) worker.move_times(time_of);
  }

  std::vector<WorkerCulprits> answering;  // Of each worker that answered.
  std::vector<WorkerCulprits> offering;   // Of each that offered load.
  std::optional<int> pid;                 // The end's own.
  uint64_t lost_records = 0;
  std::string reason;  // Why it names no process.
  RACKGAUGE_FIELDS(answering, offering, pid, lost_records, reason)
};

}  // namespace rackgauge
