// The dispatches that `rgp info` lists, from the decoding of their capture until the JSON is written.
#pragma once

#include <cstdio>
#include <deque>
#include <memory>
#include <set>

#include "result/rgp.h"
#include "rgp/trace.h"

namespace rackgauge::capture {

// It outlives the capture, and may be moved out to a temporary file, so that memory does not grow with the number of
// captures.
class DispatchList {
 public:
  // An unnamed temporary file, which many lists can share. spill() opens it.
  using SpillFile = std::shared_ptr<std::FILE>;

  void add(const rgp::Activity& dispatch);
  size_t size() const { return held_.size() + spilled_; }
  // Moves the dispatches to the end of `file`. Call it once, after the last add().
  void spill(SpillFile& file);
  void for_each(const Rows<RgpEvent>::Take& take) const;

 private:
  std::set<std::string, std::less<>> names_;  // The dispatches, spilled or not, point into these.
  std::deque<rgp::Activity> held_;
  SpillFile file_;
  off_t offset_ = 0;
  size_t spilled_ = 0;
};

}  // namespace rackgauge::capture
