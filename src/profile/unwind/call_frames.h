// An ELF file's call frame information, read by libdw. Only libdw's reader is used: its Dwfl layer, which can fetch
// files from a debuginfod server, is never called.
#pragma once

#include <memory>
#include <set>

#include "base/error.h"
#include "base/fd.h"
#include "profile/unwind/unwinder.h"

namespace rackgauge::profile {

// Why libdw cannot be used, if so.
std::optional<Error> libdw_problem();

class CallFrames {
 public:
  // `file` must outlive this. .debug_frame is read only if it is said to exist, as libdw then loads all debug sections.
  CallFrames(const Fd& file, bool has_debug_frame);
  CallFrames(const CallFrames&) = delete;
  CallFrames& operator=(const CallFrames&) = delete;
  ~CallFrames();

  // `address` is as the file's own headers have it. Null if no rule covers it.
  const FrameRule* rule_at(uint64_t address);

 private:
  struct Handles;

  std::unique_ptr<Handles> handles_;
  bool has_unread_debug_frame_;
  std::set<FrameRule> rules_;  // Thousands of addresses share a few.
};

}  // namespace rackgauge::profile
