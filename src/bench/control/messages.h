// The control protocol, which docs/reference/protocol.md describes. A frame is "RKGG", a big-endian 32-bit length,
// and a JSON object of that length: a message's kType under "type", and its fields.
#pragma once

#include "base/host_info.h"
#include "bench/culprits/end_culprits.h"
#include "bench/explain/counters.h"
#include "bench/placement.h"
#include "load/measurement.h"
#include "transport/transport.h"

namespace rackgauge::control {

// Raised only for a change that an older end would misread. Unknown keys are passed over. Challenge, Hello and Failure
// must stay readable by every version, since they are how a mixed pair finds out.
inline constexpr uint64_t kVersion = 3;

// Throws if the two ends speak different versions.
void check_versions(uint64_t of_client, uint64_t of_server);

// Server: opens every connection.
struct Challenge {
  static constexpr std::string_view kType = "challenge";
  uint64_t version = kVersion;
  std::string nonce;
  bool needs_token = false;
  RACKGAUGE_FIELDS(version, nonce, needs_token)
};

// Client: this is the control connection of a new run.
struct Hello {
  static constexpr std::string_view kType = "hello";
  uint64_t version = kVersion;
  std::string nonce;
  std::string proof;
  RACKGAUGE_FIELDS(version, nonce, proof)
};

// Client: this is a data connection of a run that is being set up.
struct Join {
  static constexpr std::string_view kType = "join";
  std::string run;
  std::string proof;
  RACKGAUGE_FIELDS(run, proof)
};

// Server: the client is accepted.
struct Welcome {
  static constexpr std::string_view kType = "welcome";
  std::string run;
  std::string proof;
  HostInfo host;
  RACKGAUGE_FIELDS(run, proof, host)
};

// Client: what to set up.
struct Configure {
  static constexpr std::string_view kType = "configure";
  std::map<std::string, std::string> workload;  // From workload_options().
  std::optional<CpuRequest> cpus;               // If both ends are on one host. The server then places both.
  std::string device;                           // The client's.
  std::string test;                             // What a drop-in command calls the run.
  std::optional<int> local_thread;              // That holds a LocalProof.
  RACKGAUGE_FIELDS(workload, cpus, device, test, if_set(local_thread))
};

// Client, in place of Configure and any number of times: a packet of a chosen size. The server answers with another.
struct Probe {
  static constexpr std::string_view kType = "probe";
  static constexpr uint64_t kMostReplyBytes = 65'535;
  uint64_t number = 0;       // The answer repeats it.
  uint64_t reply_bytes = 0;  // The answer's frame is padded to this length.
  uint64_t mss_bytes = 0;    // In the answer: the most that the server puts in a segment.
  std::string padding;
  RACKGAUGE_FIELDS(number, reply_bytes, mss_bytes, padding)
};

// Client, likewise: which port would carry a run.
struct GetPort {
  static constexpr std::string_view kType = "get_port";
  std::string transport;
  std::string device;  // These two name an adapter's port. An interface is known by its route.
  uint64_t number = 0;
  RACKGAUGE_FIELDS(transport, device, number)
};

// Server.
struct PortReply {
  static constexpr std::string_view kType = "port";
  std::string device;
  std::optional<uint64_t> bits_per_s;  // Only hardware has a rate.
  RACKGAUGE_FIELDS(device, bits_per_s)
};

// Server.
struct Configured {
  static constexpr std::string_view kType = "configured";
  Placement placement;
  RACKGAUGE_FIELDS(keyed("client_cpus", placement.client), keyed("server_cpus", placement.server))
};

// Both: what a transport exchanges, or a piece of a report that is too long for one frame.
struct Blob {
  static constexpr std::string_view kType = "blob";
  std::string text;
  RACKGAUGE_FIELDS(text)
};

// Client.
struct BeginStep {
  static constexpr std::string_view kType = "begin_step";
  StepParams params;
  std::optional<StepSchedule> schedule;  // Of the server's own load, if it offers any.
  std::optional<Nanos> observe_after;    // The warm-up, if the server is to keep counters and gaps.
  RACKGAUGE_FIELDS(keyed("size_bytes", params.size), keyed("signal_every", params.signal_every),
                   keyed("stamp_every", params.stamp_every), keyed("offer", schedule),
                   keyed("observe_after_ns", observe_after))
};

// Client, about once a second during a step.
struct Ping {
  static constexpr std::string_view kType = "ping";
};

// Server: in answer to BeginStep and Ping, and unasked when `oversubscribed` or `generating` changes.
struct Status {
  static constexpr std::string_view kType = "status";
  bool oversubscribed = false;
  bool holding = false;  // The server waits for other clients before the step, and another Status will follow.
  bool generating = false;
  LoadProgress progress;  // Of the server's own load.
  RACKGAUGE_FIELDS(keyed("crowded", oversubscribed), holding, generating, flattened(progress))
};

// Client: nothing is in flight.
struct EndStep {
  static constexpr std::string_view kType = "end_step";
};

// Server.
struct StepEnded {
  static constexpr std::string_view kType = "step_ended";
  std::optional<uint64_t> served_ops;  // If it has workers that answer.
  uint64_t measurement_bytes = 0;      // Blobs follow, with that much of encode_measurement().
  RACKGAUGE_FIELDS(served_ops, measurement_bytes)
};

// Client, between steps. The server answers with its own clock's reading.
struct Time {
  static constexpr std::string_view kType = "time";
  Nanos monotonic_ns = 0;
  RACKGAUGE_FIELDS(monotonic_ns)
};

// Client, after a step that the server has observed.
struct GetStats {
  static constexpr std::string_view kType = "review";
  Window window;
  RACKGAUGE_FIELDS(keyed("start_ns", window.start), keyed("length_ns", window.length),
                   keyed("interval_ns", window.interval), keyed("intervals", window.intervals))
};

// Server.
struct StatsReply {
  static constexpr std::string_view kType = "reviewed";
  uint64_t bytes = 0;  // Blobs follow, with that much of encode_stats().
  RACKGAUGE_FIELDS(bytes)
};

// Client, between steps: figures for a drop-in server to print.
struct Note {
  static constexpr std::string_view kType = "note";
  std::string text;
  RACKGAUGE_FIELDS(text)
};

// Client.
struct Goodbye {
  static constexpr std::string_view kType = "goodbye";
};

// Either: the run is over, and why.
struct Failure {
  static constexpr std::string_view kType = "failure";
  std::string cause;
  std::string hint;
  bool interrupted = false;
  uint8_t code = 0;  // An ErrorCode.
  RACKGAUGE_FIELDS(cause, hint, interrupted, code)
};

using Message =
    std::variant<Challenge, Hello, Join, Welcome, Probe, GetPort, PortReply, Configure, Configured, Blob, BeginStep,
                 Ping, Status, EndStep, StepEnded, Note, Goodbye, Failure, Time, GetStats, StatsReply>;

std::string encode(const Message& message);

// Throws if `text` is not a well-formed message. Its strings are then safe to print, its times are not negative, and
// its CPU numbers are ones that a kernel can have.
Message decode(std::string_view text);

// What a server reports about a step, as JSON that travels in Blob messages. Decoding throws if it is malformed.

// A worker's OpStamps. Thousands of operations are read far faster as one list of numbers than as objects.
struct WireStamps {
  static WireStamps of(std::span<const OpStamps> stamps);
  // Times are clamped to a valid range.
  std::vector<OpStamps> unpack() const;

  std::vector<Nanos> numbers;  // For each: op, start, stack, away and wait.
  RACKGAUGE_FIELDS(keyed("stamped", numbers))
};

// What the server saw of a step, with times from the start of the window.
struct EndStats {
  EndCounters counters;
  std::vector<Gaps> gaps;               // Of each worker that answered.
  std::vector<WireStamps> stamps;       // Likewise.
  std::optional<EndCulprits> culprits;  // An older server sends none.
  RACKGAUGE_FIELDS(counters, keyed("workers", gaps), stamps, culprits)
};

// Of the load that the server offered. The workers' times count from the start of its window.
std::string encode_measurement(const Measurement& measurement);
Measurement decode_measurement(std::string_view text);

std::string encode_stats(const EndStats& stats);
EndStats decode_stats(std::string_view text);

}  // namespace rackgauge::control
