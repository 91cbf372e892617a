
#include "transport/rdma/endpoints.h"
#include "transport/rdma/memory_info.h"

namespace rackgauge::rdma {
namespace {

class QueueConnection final : public Connection {
 public:
  QueueConnection(std::unique_ptr<Adapter> adapter, const LinkSpec& spec, LinkFacts facts)
      : spec_(spec),
        facts_(std::move(facts)),
        queues_(std::move(adapter), spec.options.number("event-timeout").value_or(kNever)) {}

  // The exchange also tells each end that the other has posted its receives.
  void exchange_memory_info(Peer& peer) {
    const MemoryInfo ours = MemoryInfo::of(queues_.arena(), spec_.files);
    const MemoryInfo theirs = MemoryInfo::parse(peer.exchange(ours.to_string()));
    if (const memory::Location asked = peer_memory(spec_.options); asked.is_gpu()) theirs.check_is(asked);
    ours.add_to(facts_, "");
    theirs.add_to(facts_, "peer_");
  }

  LinkFacts facts() const override { return facts_; }

  std::unique_ptr<Responder> respond(const StepParams& step) override {
    const QueueLayout& layout = queues_.layout();
    for (uint32_t qp = 0; is_atomic(spec_.op) && qp < layout.qp_count; ++qp) {
      const std::vector<std::byte> zeros(layout.area_bytes);
      queues_.arena().buffer().copy_in(qp * layout.qp_bytes() + layout.area_bytes, zeros);
    }
    if (completion_source(spec_) != CompletionSource::kPeerWorker) return nullptr;
    if (layout.answer == Answer::kEchoInMemory) return make_polling_responder(queues_, step);
    return make_responder(queues_, step, spec_.options.number("acknowledge").value_or(1));
  }

  std::unique_ptr<Initiator> initiate(const StepParams& step) override {
    const Answer answer = queues_.layout().answer;
    if (answer == Answer::kCompletion) return make_one_way_initiator(queues_, step);
    if (answer == Answer::kEchoInMemory) return make_polling_initiator(queues_, step);
    return make_answered_initiator(queues_, step);
  }

 private:
  LinkSpec spec_;
  LinkFacts facts_;
  Queues queues_;
};

}  // namespace

std::unique_ptr<Connection> connect_over(std::unique_ptr<Adapter> adapter, const LinkSpec& spec, LinkFacts facts,
                                         Peer& peer) {
  if (const std::optional<int> node = adapter->arena().buffer().numa_node()) facts.add("numa_node", *node);
  auto connection = std::make_unique<QueueConnection>(std::move(adapter), spec, std::move(facts));
  connection->exchange_memory_info(peer);
  return connection;
}

void check_device_limit(std::string_view device, std::string_view what, uint64_t needed, uint64_t limit,
                        std::string_view options) {
  if (needed <= limit) return;
  throw Error(fmt::format("{} allows {} of at most {}, and this run needs {}", device, what, limit, needed),
              spell_flags(fmt::format("lower {}", options)));
}

Queues::Queues(std::unique_ptr<Adapter> adapter, Nanos longest_wait)
    : adapter_(std::move(adapter)),
      layout_(adapter_->layout()),
      longest_wait_(longest_wait),
      room_(layout_.qp_count, layout_.send_depth),
      free_receives_(layout_.qp_count) {
  for (uint32_t receiver = 0; receiver < layout_.receivers(); ++receiver) {
    for (uint32_t index = 0; index < layout_.receive_depth; ++index) {
      release_receive({WrId::Purpose::kReceive, receiver * layout_.qps_per_receiver, index % layout_.receive_slots});
    }
  }
  restock();
  if (fault()) throw Error(*fault());
}

void Queues::restock() {
  for (const uint32_t qp : depleted_) {
    std::vector<Receive>& free = free_receives_[qp];
    const size_t list = layout_.receive_list == 0 ? free.size() : layout_.receive_list;
    for (; free.size() >= list; free.resize(free.size() - list))
      adapter_->post_receives(qp, std::span(free).last(list));
  }
  depleted_.clear();
}

}  // namespace rackgauge::rdma
