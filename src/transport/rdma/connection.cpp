#include <fmt/core.h>

#include <cstring>

#include "transport/rdma/endpoints.h"

namespace rackgauge::rdma {
namespace {

class QueueConnection final : public Connection {
 public:
  QueueConnection(std::unique_ptr<Adapter> adapter, const LinkSpec& spec, LinkFacts facts)
      : spec_(spec),
        facts_(std::move(facts)),
        queues_(std::move(adapter), spec.options.number("event-timeout").value_or(kNever)) {}

  LinkFacts facts() const override { return facts_; }

  std::unique_ptr<Responder> respond(const StepParams& traffic) override {
    const Shape& shape = queues_.shape();
    for (uint32_t lane = 0; is_atomic(spec_.op) && lane < shape.lanes; ++lane) {
      std::memset(queues_.lane(lane) + shape.area_bytes, 0, shape.area_bytes);
    }
    if (completion_source_of(spec_) != CompletionSource::kPeerWorker) return nullptr;
    if (shape.answer == Answer::kEchoInMemory) return make_watching_responder(queues_, traffic);
    return make_responder(queues_, traffic, spec_.options.number("acknowledge").value_or(1));
  }

  std::unique_ptr<Initiator> initiate(const StepParams& traffic) override {
    const Answer answer = queues_.shape().answer;
    if (answer == Answer::kCompletion) return make_one_way_initiator(queues_, traffic);
    if (answer == Answer::kEchoInMemory) return make_watching_initiator(queues_, traffic);
    return make_answered_initiator(queues_, traffic);
  }

 private:
  LinkSpec spec_;
  LinkFacts facts_;
  Queues queues_;
};

}  // namespace

std::unique_ptr<Connection> connect_over(std::unique_ptr<Adapter> adapter, const LinkSpec& spec, LinkFacts facts,
                                         Peer& peer) {
  if (const std::optional<int> node = adapter->arena().numa_node()) facts.add("numa_node", *node);
  auto connection = std::make_unique<QueueConnection>(std::move(adapter), spec, std::move(facts));
  peer.exchange("");
  return connection;
}

void check_device_limit(std::string_view device, std::string_view what, uint64_t needed, uint64_t limit,
                        std::string_view flag) {
  if (needed <= limit) return;
  throw Error(fmt::format("{} allows {} of at most {}, and this run needs {}", device, what, limit, needed),
              fmt::format("lower {}", flag));
}

}  // namespace rackgauge::rdma
