// The control protocol, which docs/protocol.md describes. A frame is "RKGG", a big-endian 32-bit length,
// and a JSON object of that length.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "base/host_info.h"
#include "bench/explain/counters.h"
#include "bench/placement.h"
#include "bench/workload.h"
#include "load/load_spec.h"

namespace rackgauge::control {

// Raised only for a change that an older end would misread. Unknown keys are passed over.
inline constexpr uint64_t kVersion = 1;

// Server: opens every connection.
struct Challenge {
  uint64_t version = kVersion;
  std::string nonce;
  bool needs_token = false;
};

// Client: this is the control connection of a new run.
struct Hello {
  uint64_t version = kVersion;
  std::string nonce;
  std::string proof;
};

// Client: this is a data connection of a run that is being set up.
struct Join {
  std::string run;
  std::string proof;
};

// Server: the client is accepted.
struct Welcome {
  std::string run;
  std::string proof;
  HostInfo host;
};

// Client: what to set up. `cpus` is there if both ends are on one host; the server then places both.
struct Configure {
  Workload workload;
  std::optional<CpuRequest> cpus;
  std::string device;  // The client's.
  std::string test;
};

// Server.
struct Configured {
  Placement placement;
};

// Both: a transport's blob.
struct Blob {
  std::string text;
};

// Client.
struct BeginStep {
  StepParams traffic;
  std::optional<StepSchedule> offer;   // For the server to make in a bidirectional run.
  std::optional<Nanos> observe_after;  // The warm-up, if the server is to keep counters and gaps.
};

// Client, a few times a second during a step. The server answers this and BeginStep with Status.
struct Ping {};

struct Status {
  bool oversubscribed = false;
  bool holding = false;  // It waits for other clients before the step, and another Status will follow.
  bool generating = false;
};

// Client: nothing is in flight.
struct EndStep {};

// Server: what its workers counted, if it has any.
struct StepEnded {
  std::optional<uint64_t> served;
  uint64_t measurement_bytes = 0;  // Blobs follow, with that much text.
};

// Client, between steps; the server answers in kind.
struct Time {
  Nanos monotonic = 0;
};

// Client, after a step that the server has observed.
struct GetStats {
  Window window;
};

// Server: blobs follow, with that much of an EndStats.
struct StatsReply {
  uint64_t bytes = 0;
};

// Client, between steps: figures for a drop-in server to print.
struct Note {
  std::string text;
};

// Client.
struct Goodbye {};

// Either: the run is over, and why.
struct Failure {
  std::string cause;
  std::string hint;
  bool interrupted = false;
  uint8_t code = 0;  // An ErrorCode.
};

using Message = std::variant<Challenge, Hello, Join, Welcome, Configure, Configured, Blob, BeginStep, Ping, Status,
                             EndStep, StepEnded, Note, Goodbye, Failure, Time, GetStats, StatsReply>;

std::string encode(const Message& message);

// Throws if `text` is not a well-formed message.
Message decode(std::string_view text);

}  // namespace rackgauge::control
