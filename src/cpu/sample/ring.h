// The ring buffer into which the kernel writes a perf event's records.
#pragma once

#include <linux/perf_event.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "cpu/count/kernel.h"

namespace rackgauge::cpu {

// Opens an event whose records are timed on CLOCK_MONOTONIC, and all carry a thread and a time. It adds those settings
// to `attributes`, which parse_record() then needs. Invalid, with errno set, on failure.
Fd open_recording_event(perf_event_attr& attributes, AttachPoint place, int leader = -1);

// In any other, records give a process outside it the idle task's number, and a tracepoint's fields have numbers that
// are not ours.
bool is_in_first_pid_namespace();

class RecordRing {
 public:
  // `bytes` is a power of two, and at least a page. Nothing, with errno set, if the kernel refuses: EPERM means that
  // this user may not lock so much memory.
  static std::optional<RecordRing> map(const Fd& event, size_t bytes);

  // Hands over each record that has been written, oldest first, and then frees its room. The bytes are aligned to 8,
  // and last until `take` returns.
  void drain(const std::function<void(std::span<const std::byte>)>& take);

 private:
  struct Unmap {
    size_t bytes;
    void operator()(perf_event_mmap_page* page) const;
  };

  explicit RecordRing(std::unique_ptr<perf_event_mmap_page, Unmap> page) : page_(std::move(page)) {}

  std::unique_ptr<perf_event_mmap_page, Unmap> page_;
  std::vector<uint64_t> joined_;  // A record that wraps round the end of the ring.
};

}  // namespace rackgauge::cpu
