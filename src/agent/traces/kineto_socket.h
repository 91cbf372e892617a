#pragma once

#include "agent/sample_batch.h"
#include "agent/serving/loop.h"
#include "agent/serving/unix_socket.h"
#include "agent/traces/process_table.h"

namespace rackgauge::agent {

struct KinetoMessage {
  // Nothing unless its sizes agree with the datagram's.
  static std::optional<KinetoMessage> parse(std::string_view datagram);

  bool is_poll = false;  // Else a process only announces its GPU.
  Poll poll;
};

// Where PyTorch's profiler, Kineto, asks whether to trace.
class KinetoSocket {
 public:
  // `folder` is KINETO_IPC_SOCKET_DIR, or empty for the abstract address.
  KinetoSocket(const Loop& loop, std::string folder, ProcessTable& processes, Log log);

 private:
  std::string name_for(std::string_view last_part) const;
  void receive();
  bool can_be_answered(std::string_view name);
  bool send_to(const Poll& client, std::string_view type, std::string_view payload) const;

  std::string folder_;
  ProcessTable& processes_;
  Log log_;
  BoundSocket socket_;
  Watch watch_;
  bool has_warned_ = false;
};

}  // namespace rackgauge::agent
