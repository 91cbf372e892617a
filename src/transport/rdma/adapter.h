// What verbs and URMA each provide: connected queues over an arena. Everything above that is shared.
#pragma once

#include <bit>

#include "transport/rdma/arena.h"

namespace rackgauge::rdma {

// What is packed into a work request's 64-bit id (wr_id), which its completion gives back.
struct WrId {
  enum class Purpose : uint8_t {
    kOperation,  // Completes `count` operations.
    kWritten,    // A write that --verify has yet to read back.
    kUntracked,  // Its completion only frees room in the send queue; an answer completes the operation.
    kReceive,    // `count` is the index of its buffer.
  };
  static constexpr uint64_t kFirstMask = (1 << 24) - 1;

  Purpose purpose;
  uint32_t qp;
  uint32_t count;      // Requests since the last that was signalled.
  uint64_t first = 0;  // The sequence number of the first of them. Only its low 24 bits fit.

  uint64_t pack() const { return first << 40 | uint64_t{count} << 20 | qp << 4 | static_cast<uint8_t>(purpose); }
  static WrId unpack(uint64_t id) {
    return {static_cast<Purpose>(id & 0xf), static_cast<uint32_t>(id >> 4) & 0xffff,
            static_cast<uint32_t>(id >> 20) & 0xfffff, id >> 40};
  }
};

// What the requests of a chain have in common.
struct Message {
  Verb verb = Verb::kSend;
  uint32_t length = 0;
  uint32_t local_area = 0;  // From the start of the QP's memory.
  // A QP's messages cycle through slots, at the same offsets in the local area and the remote one.
  uint32_t stride = 0;
  uint32_t slot_bits = 0;

  uint32_t slot_offset(uint64_t sequence) const { return (sequence & ((1U << slot_bits) - 1)) * stride; }
  // How often the slots have been cycled through. Each slot is its own atomic word, and holds this count.
  uint64_t lap(uint64_t sequence) const { return sequence >> slot_bits; }
};

// A chain of work requests for one QP. An adapter writes them straight into its library's structures, one next() at a
// time.
struct Chain {
  struct Request {
    uint64_t id;
    uint64_t sequence;
    bool signalled;
  };

  Request next() {
    if (left_in_run == 0) {
      wr_id.first += wr_id.count;
      left_in_run = wr_id.count = std::min(left, signal_every);
    }
    --left;
    return {wr_id.pack(), sequence++, --left_in_run == 0};
  }

  WrId wr_id;  // With a count of 0.
  uint64_t sequence;
  uint32_t left;
  // The last request is always signalled, so that nothing ever needs flushing.
  uint32_t signal_every = UINT32_MAX;
  uint32_t left_in_run = 0;
};

// Why a request completed in error, in terms common to verbs and URMA.
enum class WcError {
  kUnsupported,
  kLocalLength,
  kLocalOperation,
  kLocalAccess,
  kLocalPoison,
  kBadResponse,
  kRemoteRequest,
  kRemoteOperation,
  kRemoteAccess,
  kRemotePoison,
  kNoAcknowledgement,
  kReceiverNotReady,
  kFlushed,
  kSuspended,
  kOther,
};

// The cause in words, and what to check. `status` is the library's own name or number for it.
Error completion_error(WcError failure, std::string_view status, std::string_view device, bool port_is_down);

struct Receive {
  uint64_t id;
  uint64_t local;
};

struct WorkCompletion {
  uint64_t id;
  uint32_t length;  // The bytes that a receive took in.
  uint32_t number;  // Of a message that a receive took in, if the layout is `numbered`.
};

class Adapter {
 public:
  virtual ~Adapter() = default;

  virtual const QueueLayout& layout() const = 0;
  virtual const Arena& arena() const = 0;

  // The caller makes sure that the queue has room. A chain goes in lists of post_list requests at most. A
  // compare-and-swap expects Message::lap() and swaps in one more, and a fetch-and-add adds 1. If the layout is
  // `numbered`, each send has the low kNumberBits of its sequence number as its immediate data.
  virtual void post(const Message& message, const Chain& chain) = 0;
  virtual void post_receives(uint32_t qp, std::span<const Receive> chain) = 0;
  // Returns how many entries it filled.
  virtual uint32_t poll(std::span<WorkCompletion, kPollBatch> batch) = 0;
  // Sleeps until a poll may find something.
  virtual void wait(Nanos limit) = 0;

  // Set once any call has failed. The connection is then unusable.
  const std::optional<Error>& fault() const { return fault_; }

 protected:
  [[gnu::cold]] void fail(const Error& error) {
    if (!fault_) fault_ = error;
  }

 private:
  std::optional<Error> fault_;
};

// Posts the receives, waits until the peer has too, and gives the connection that runs on the adapter.
std::unique_ptr<Connection> connect_over(std::unique_ptr<Adapter> adapter, const LinkSpec& spec, LinkFacts facts,
                                         Peer& peer);

// Throws if a device's limit is below what the run needs. The remedy is to lower `options`.
void check_device_limit(std::string_view device, std::string_view what, uint64_t needed, uint64_t limit,
                        std::string_view options);

// Completes the registry row of a transport that is built on an Adapter: adds the shared options, and the capabilities
// and functions that follow from the queue layout.
Transport complete(Transport transport);

}  // namespace rackgauge::rdma
