// Completes every operation at once and moves nothing: what remains is the cost of the engine.
#include "transport/registry.h"

namespace rackgauge {
namespace {

class NullInitiator final : public Initiator {
 public:
  explicit NullInitiator(uint32_t signal_every) : signal_every_(signal_every) {}

  uint32_t post(uint64_t /*first*/, uint32_t count) override {
    unreported_ += count;
    signalled_ = unreported_ >= signal_every_;
    return count;
  }

  void flush() override { signalled_ = unreported_ > 0; }

  Reaped reap(std::span<Completion> batch) override {
    if (!signalled_) return {0, Progress::kIdle};
    batch[0] = {.first = reported_, .count = unreported_};
    reported_ += unreported_;
    unreported_ = 0;
    signalled_ = false;
    return {1, Progress::kMoved};
  }

  void wait(Nanos /*limit*/) override {}

 private:
  uint32_t signal_every_;
  uint32_t unreported_ = 0;
  uint64_t reported_ = 0;
  bool signalled_ = false;
};

class NullConnection final : public Connection {
 public:
  std::unique_ptr<Responder> respond(const StepParams& /*step*/) override { return nullptr; }
  std::unique_ptr<Initiator> initiate(const StepParams& step) override {
    return std::make_unique<NullInitiator>(step.signal_every);
  }
};

}  // namespace

Transport null_transport() {
  return {.name = "null",
          .summary = "no link at all; measures rackgauge itself",
          .simulated = true,
          .completion_source = [](const LinkSpec&) { return CompletionSource::kNowhere; },
          .connect = [](const LinkSpec&, Role, Peer*) -> std::unique_ptr<Connection> {
            return std::make_unique<NullConnection>();
          }};
}

}  // namespace rackgauge
