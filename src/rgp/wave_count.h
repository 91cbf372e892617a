// Checks that each dispatch was given as many waves as its groups have. If not, it has another's, or has lost its own
// to another, and the times of both are wrong.
#pragma once

#include "rgp/trace.h"

namespace rackgauge::rgp {

class WaveCountCheck {
 public:
  explicit WaveCountCheck(const Contents& contents) : contents_(contents) {}

  void add(const Trace& trace);
  // One problem for the whole capture, which describes the first such dispatch.
  void report(Problems& problems) const;

 private:
  // What the engines' copies of one activity say together.
  struct Copies {
    GroupShape shape;
    uint32_t all_started = 0;
    bool preempted = false;
  };

  bool shows_every_wave(const Trace& trace) const;

  const Contents& contents_;
  std::vector<Copies> copies_;
  uint64_t dispatches_ = 0;
  uint64_t mismatches_ = 0;
  uint64_t first_offset_ = 0;
  std::string first_;
};

}  // namespace rackgauge::rgp
