// What the engine asks of a transport. The engine owns pacing, timing and statistics; a transport only
// posts, flushes and reaps. docs/architecture.md follows a run through these calls.
#pragma once

#include <cmath>
#include <variant>

#include "base/address.h"
#include "base/arch.h"
#include "base/socket.h"
#include "inventory/port.h"
#include "memory/buffer.h"
#include "transport/options.h"

namespace rackgauge {

enum class Op { kEcho, kSend, kWrite, kRead, kCompareAndSwap, kFetchAndAdd };

inline constexpr auto kOps = std::to_array<Named<Op>>({{"echo", Op::kEcho},
                                                       {"send", Op::kSend},
                                                       {"write", Op::kWrite},
                                                       {"read", Op::kRead},
                                                       {"cas", Op::kCompareAndSwap},
                                                       {"faa", Op::kFetchAndAdd}});

inline constexpr uint64_t kAtomicSize = sizeof(uint64_t);

constexpr bool is_atomic(Op op) { return op == Op::kCompareAndSwap || op == Op::kFetchAndAdd; }

// A byte stream over a fabric itself, for control traffic between hosts that do not use TCP for it.
class FabricStream {
 public:
  FabricStream() = default;
  FabricStream(const FabricStream&) = delete;
  FabricStream& operator=(const FabricStream&) = delete;
  virtual ~FabricStream() = default;

  // Neither call blocks. Each returns the bytes moved, which may be 0, or nothing once the stream has ended.
  virtual std::optional<size_t> read(std::span<std::byte> bytes) = 0;
  virtual std::optional<size_t> write(std::span<const std::byte> bytes) = 0;
};

// Addresses are in the fabric's own form.
struct FabricAddresses {
  std::string local;
  std::string remote;  // Empty to wait for a client.
  uint16_t port = 0;
};

// The parameters of a connection, for its whole life. Both ends have the same ones, except those that name hardware.
struct LinkSpec {
  Op op = Op::kEcho;
  uint64_t max_size = 0;         // No step's message is larger.
  uint32_t depth = 1;            // No more operations are ever in flight.
  bool verify = false;           // Check every byte that arrives.
  bool may_sleep = false;        // An end may be in wait(), so the other has to wake it.
  std::string device;            // Empty leaves the choice to the transport.
  std::string preferred_device;  // The transport's choice, if it has a device of this name.
  TransportOptions options;
  SystemFiles files;
  std::optional<int> numa_node;                          // Where buffers go. Without one, they are local to the worker.
  memory::Provider allocate = memory::allocate_on_host;  // Where the payload's buffers come from.
};

// Retries that a driver counts although nothing was lost: one in each period of each timer, at most.
struct SpuriousRetries {
  // A window also meets the end of a period that began before it.
  double most_in(Nanos window) const { return timers * std::ceil(to_seconds(window) / to_seconds(period) + 1); }

  unsigned timers = 0;
  Nanos period = kNever;
};

// What a transport found or chose, for the user to see.
struct LinkFacts {
  using Value = std::variant<uint64_t, std::string>;

  void add(std::string name, std::string text) { entries.emplace_back(std::move(name), std::move(text)); }
  void add(std::string name, uint64_t number) { entries.emplace_back(std::move(name), number); }

  std::vector<std::pair<std::string, Value>> entries;
  bool simulated = false;  // Software stands in for the device.
  SpuriousRetries our_retries, peers_retries;
};

// The parameters of one step.
struct StepParams {
  uint64_t size = 0;
  // The engine needs to hear of completions only after this many operations, and after flush().
  // At most the depth, and above 1 only when operations are not timed.
  uint32_t signal_every = 1;
  // A transport that can has the kernel timestamp one operation in this many; 0 is none. It keeps an
  // even sample of at most `most_stamped` of them.
  uint32_t stamp_every = 0;
  uint32_t most_stamped = 0;
};

// What the kernel's timestamps say of one operation at one end.
struct OpStamps {
  uint64_t op = 0;
  Nanos start = 0;  // At the initiator: when it began to write the request, on CLOCK_MONOTONIC.
  Nanos stack = 0;  // From beginning to write this end's message until its last byte reached the driver.
  Nanos away = 0;   // At the initiator: from then until the reply's last byte came from the driver.
  Nanos wait = 0;   // From the arrival of the other end's message until the worker had it.
};

enum class Progress : uint8_t {
  kIdle,     // Nothing happened.
  kMoved,    // Bytes moved, so the peer is alive, even if nothing completed.
  kFailed,   // fault() says why. The connection is finished.
  kOverdue,  // Only from the engine's LossDetector: operations have passed a deadline.
};

// One end of a connection during one step. One thread drives it, and no call on it throws or allocates,
// except to describe a fault.
class alignas(kNoFalseSharing) Endpoint {
 public:
  virtual ~Endpoint() = default;

  // Sleeps until polling may make progress, for `limit` at most. Called only if the link may_sleep.
  virtual void wait(Nanos limit) = 0;

  const std::optional<Error>& fault() const { return fault_; }

  // Whether a poll that finds nothing still takes a system call, beside which a reading of the clock costs nothing.
  virtual bool polls_by_system_call() const { return false; }

  // Once the step is over: the operations that have timestamps, in order. Both ends choose the same ones.
  virtual std::vector<OpStamps> take_stamps() { return {}; }

 protected:
  [[gnu::cold]] Progress fail(const Error& error) {
    if (!fault_) fault_ = error;
    return Progress::kFailed;
  }

 private:
  std::optional<Error> fault_;
};

// Operations `first` to `first + count - 1` have completed. Operations are numbered from 0 in each step.
struct Completion {
  uint64_t first;
  uint32_t count;
};

struct Reaped {
  uint32_t completions;  // How many entries of the batch were filled.
  Progress progress;
};

class DatagramInitiator;

class Initiator : public Endpoint {
 public:
  // Not null if the link may lose operations: see datagram.h.
  virtual DatagramInitiator* as_datagrams() { return nullptr; }

  // Starts operations `first`, `first + 1`, ... as one chain, and returns how many it took. Fewer than
  // `count` is a normal answer. Operations may complete in any order, and any number of later ones
  // may overtake one that is slow. A failure is reported by the next reap().
  virtual uint32_t post(uint64_t first, uint32_t count) = 0;

  // Said before each window: whether the engine will answer each completion with a post at once, as an unpaced load
  // does. It is only a hint, for work that pays if a post follows and costs if none does.
  virtual void expect_back_to_back_posts(bool /*expected*/) {}

  // The engine has no more to post for now. Makes sure that everything posted so far will be reaped.
  virtual void flush() {}

  // Moves posted work along without blocking, and fills the start of `batch`, which holds at least 64, with what has
  // completed.
  virtual Reaped reap(std::span<Completion> batch) = 0;
};

class Responder : public Endpoint {
 public:
  // Takes and answers what has arrived, without blocking.
  virtual Progress serve() = 0;

  // Operations received whole in this step, to check the initiator's count against.
  virtual uint64_t served() const = 0;
};

// One worker's connection. It allocates, touches and registers all its memory when it is made, on the
// worker's CPU, and then carries any number of steps.
class Connection {
 public:
  virtual ~Connection() = default;

  virtual LinkFacts facts() const { return {}; }
  // The socket that carries its data, if that is TCP: the kernel counts resent segments for each.
  virtual std::optional<int> tcp_socket() const { return std::nullopt; }

  // Each step begins with nothing in flight: first respond() at one end, then initiate() at the other.
  // respond() gives null if the operation needs no worker there.
  virtual std::unique_ptr<Responder> respond(const StepParams& step) = 0;
  virtual std::unique_ptr<Initiator> initiate(const StepParams& step) = 0;
};

enum class Role { kInitiator, kResponder };

// The other end, while a connection is being made. Both ends make the same calls in the same order.
// Each call has a deadline, and throws if the other end fails.
class Peer {
 public:
  virtual ~Peer() = default;

  // Gives the other end a blob of text, such as addresses and keys, and returns the one that it gave.
  virtual std::string exchange(std::string_view blob) = 0;

  // A non-blocking TCP connection that is known to belong to this run. The end that connects applies `settings` before
  // the handshake; the end that accepts leaves them to the caller.
  virtual Fd open_stream(const SocketSettings& settings) = 0;

  // Our address on the path to it, if that path is IP.
  virtual std::optional<Address> local_address() const = 0;
};

// What completes an operation.
enum class CompletionSource {
  kPeerWorker,    // A thread at the other end answers.
  kPeerAdapter,   // The adapter there answers by itself.
  kDirectAccess,  // Our own CPU reads or writes the peer's memory; no link is crossed.
  kNowhere,       // There is no other end.
};

// One line of `doctor`, about a library or a port.
struct HardwareNote {
  std::string name;
  std::string detail;
  std::string remedy;  // Empty if all is well.
};

// What --device names, and so what the rails of a mesh are.
enum class DeviceKind {
  kNone,       // No network is crossed.
  kInterface,  // The kernel's network interfaces.
  kAdapter,    // The transport's own devices. Each end chooses one, and the two meet over an interface.
};

// What callers may ask of a transport. They never ask for its name.
struct Capabilities {
  bool crosses_network() const { return devices != DeviceKind::kNone; }
  bool uses_kernel_network() const { return devices == DeviceKind::kInterface; }

  std::span<const Named<Op>> operations = kOps;
  Op bandwidth_op = Op::kSend;  // The default where the aim is to fill the link.
  DeviceKind devices = DeviceKind::kNone;
  bool registers_memory = false;  // Its buffers are pinned, and count against the locked-memory limit.
  bool uses_tcp = false;          // Its data goes through the kernel's TCP.
  bool meets_perftest = false;    // A stock perftest server can be its other end.
  uint64_t smallest_message = 1;
};

// A count that is reported for each step: the sum of those of the files that exist, over a device's ports. A file
// may have several names with '|' between them, of which the first that exists is read.
struct DeviceCounter {
  std::string_view name;  // Its key in results. Transports that count the same thing use the same name.
  std::array<std::string_view, 8> files;
};

struct DeviceCounters {
  std::span<const DeviceCounter> table;
  // The directories in which the files are, each ending in a slash.
  std::vector<std::string> (*port_folders)(const SystemFiles& files, const std::string& device) = nullptr;
  std::string_view reason_elsewhere;  // Why a run over another transport has no value for them.
};

// A row of the registry. Only `name`, `summary` and `connect` have no default.
struct Transport {
  bool takes(const TransportOption& option) const;
  // Throws a usage error for an operation or option that it lacks, or options that cannot work together. Touches no
  // hardware.
  void check(const LinkSpec& spec) const;
  // Throws a usage error if the transport has no devices, or there is no such interface. probe() looks for adapters.
  void check_device(const std::string& device) const;

  std::string_view name;
  std::string_view summary;
  bool simulated = false;  // No payload moves.
  Capabilities capabilities;
  std::vector<std::span<const TransportOption>> options;
  DeviceCounters counters;

  CompletionSource (*completion_source)(const LinkSpec& spec) = [](const LinkSpec&) {
    return CompletionSource::kPeerWorker;
  };
  // `peer` is null if the completion source is kNowhere.
  std::unique_ptr<Connection> (*connect)(const LinkSpec& spec, Role role, Peer* peer) = nullptr;
  // The transport's own part of check().
  void (*check_options)(const LinkSpec& spec) = nullptr;
  // The size of one connection's buffers.
  uint64_t (*buffer_bytes)(const LinkSpec& spec) = [](const LinkSpec& spec) { return spec.max_size; };
  // Returns the largest message that this end can carry. Throws if it has no usable device.
  uint64_t (*probe)(const LinkSpec& spec) = [](const LinkSpec&) { return UINT64_MAX; };
  // The NUMA node of the device that connect() would use, if the firmware names one. `control` is our address on the
  // path to the other end, as Peer::local_address() gives it. Throws if there is no usable device.
  std::optional<int> (*numa_node)(const LinkSpec& spec, const std::optional<Address>& control) =
      [](const LinkSpec&, const std::optional<Address>&) { return std::optional<int>(); };
  // This host's ports, in any state.
  std::vector<inventory::Port> (*devices)(const SystemFiles& files) = [](const SystemFiles&) {
    return std::vector<inventory::Port>();
  };
  // What `doctor` shows of its library and devices. Throws if there are none.
  std::vector<HardwareNote> (*describe_hardware)() = [] { return std::vector<HardwareNote>(); };
  std::unique_ptr<FabricStream> (*open_fabric_stream)(const FabricAddresses& addresses, Deadline deadline) = nullptr;
};

}  // namespace rackgauge
