#pragma once

#include <atomic>
#include <thread>

#include "transport/transport.h"

namespace rackgauge::compat {

// Makes a stream look like a socket, by copying between the two on a thread.
class SocketBridge {
 public:
  explicit SocketBridge(std::unique_ptr<FabricStream> stream);
  // First passes on what has been written, for a moment at most.
  ~SocketBridge();

  Fd take_socket() { return std::move(outer_); }

 private:
  void pump();

  std::unique_ptr<FabricStream> stream_;
  Fd inner_;
  Fd outer_;
  std::atomic<bool> closing_ = false;
  std::thread thread_;
};

}  // namespace rackgauge::compat
