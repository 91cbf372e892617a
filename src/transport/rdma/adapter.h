// What verbs and URMA each provide: connected queues over an arena. Everything above that is shared.
#pragma once

#include "transport/rdma/arena.h"
#include "transport/rdma/chain.h"

namespace rackgauge::rdma {

struct Receive {
  uint64_t id;
  uint64_t local;
};

struct WorkCompletion {
  uint64_t id;
  uint32_t length;  // The bytes that a receive took in.
};

class Adapter {
 public:
  Adapter() = default;
  Adapter(const Adapter&) = delete;
  Adapter& operator=(const Adapter&) = delete;
  virtual ~Adapter() = default;

  virtual const QueueLayout& layout() const = 0;
  virtual const Arena& arena() const = 0;

  // The caller makes sure that the queue has room. A chain goes in lists of post_list requests at most. A
  // compare-and-swap expects Message::lap() and swaps in one more, and a fetch-and-add adds 1.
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

}  // namespace rackgauge::rdma
