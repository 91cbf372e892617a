#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "base/fd.h"
#include "transport/duct.h"

namespace rackgauge::control {

// Makes a duct look like a socket, by copying between the two on a thread.
class Tunnel {
 public:
  explicit Tunnel(std::unique_ptr<Duct> duct);
  // First passes on what has been written, for a moment at most.
  ~Tunnel();

  Fd take_socket() { return std::move(outer_); }

 private:
  void pump();

  std::unique_ptr<Duct> duct_;
  Fd inner_;
  Fd outer_;
  std::atomic<bool> closing_ = false;
  std::thread thread_;
};

}  // namespace rackgauge::control
