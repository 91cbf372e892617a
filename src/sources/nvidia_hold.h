#pragma once

#include <thread>

#include "sources/nvidia_session.h"

namespace rackgauge::sources {

// Keeps NVML started between two samples, while every GPU has a process and so could not be reset anyway. A job's
// epilog may reset a GPU at once, so a thread stops NVML as soon as such a process ends, or a pause begins.
class NvidiaHold {
 public:
  // Stops NVML here and now, unless each GPU is healthy and has a process that can be watched.
  NvidiaHold(std::unique_ptr<NvidiaSession> session, const NvidiaReading& reading, const std::atomic<Nanos>& pause_end);
  NvidiaHold(const NvidiaHold&) = delete;
  NvidiaHold& operator=(const NvidiaHold&) = delete;
  ~NvidiaHold() { take(); }

  // Whether NVML was kept at the start.
  bool has_begun() const { return watcher_.joinable(); }
  // Null if NVML has been stopped.
  std::unique_ptr<NvidiaSession> take();

 private:
  bool open_processes(const NvidiaReading& reading);
  void watch(const std::atomic<Nanos>& pause_end);

  std::unique_ptr<NvidiaSession> session_;  // The watcher's, while there is one.
  std::vector<Fd> processes_;
  Fd wake_;
  std::thread watcher_;
};

}  // namespace rackgauge::sources
