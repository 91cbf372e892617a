// What the engine relies on, for each transport that moves data.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>

#include "support/fake_rdma.h"
#include "support/link_pair.h"
#include "transport/registry.h"

namespace rackgauge {
namespace {

class TransportTest : public testing::TestWithParam<const char*> {
 protected:
  const Transport& transport() {
    const Transport* const real = find_transport(GetParam());
    return real != nullptr ? *real : fake_rdma_transport(fabric_);
  }

  // An RDMA send completes when the peer's adapter has it, unless the peer's worker is asked to acknowledge it.
  TransportOptions acknowledged_sends() {
    TransportOptions options;
    if (transport().takes(*find_transport_option("acknowledge"))) options.set("acknowledge", "1");
    return options;
  }

 private:
  FakeFabric fabric_;
};

// An adapter may complete a send before the responder has polled for it.
uint64_t served_in_the_end(const LinkPair& pair) {
  while (pair.responder->serve() == Progress::kMoved) {
  }
  return pair.responder->served();
}

TEST_P(TransportTest, CarriesAnyOperationAtAnySizesOverOneConnection) {
  EXPECT_TRUE(rc::check([this] {
    const Op op = kOps[*rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, kOps.size()))].value;
    const auto any_size = rc::gen::oneOf(rc::gen::inRange<uint64_t>(1, 130), rc::gen::inRange<uint64_t>(2040, 2060),
                                         rc::gen::inRange<uint64_t>(1, 1'500'000));
    const std::array sizes = {is_atomic(op) ? kAtomicSize : *any_size, is_atomic(op) ? kAtomicSize : *any_size};
    LinkPair pair(transport(), {.op = op,
                                .max_size = std::ranges::max(sizes),
                                .depth = *rc::gen::element(1U, 2U, 7U, 128U, 4096U),
                                .verify = true});
    for (const uint64_t size : sizes) {
      const uint64_t ops = std::clamp<uint64_t>(2'000'000 / size, 3, 5000);
      pair.begin_step({.size = size});
      RC_ASSERT(pair.carry(ops) == ops);
      if (pair.responder) RC_ASSERT(served_in_the_end(pair) == ops);
    }
  }));
}

TEST_P(TransportTest, ASendCompletesOnlyOnceThePeerHasTakenIt) {
  for (const uint32_t depth : {1, 8}) {
    LinkPair pair(transport(), {.op = Op::kSend, .max_size = 64, .depth = depth, .options = acknowledged_sends()});
    pair.begin_step({.size = 64});
    ASSERT_EQ(pair.initiator->post(0, depth), depth);
    for (int poll = 0; poll < 100; ++poll) ASSERT_EQ(pair.reap(), 0);
    EXPECT_EQ(served_in_the_end(pair), depth);
    EXPECT_EQ(pair.reap(), depth);
  }
}

TEST_P(TransportTest, AWaitEndsAtItsLimitOrWhenThereIsWork) {
  LinkPair pair(transport(), {.max_size = 64, .may_sleep = true});
  pair.begin_step({.size = 64});
  const Nanos start = monotonic_ns();
  pair.responder->wait(10 * kMillisecond);
  EXPECT_GE(monotonic_ns() - start, 10 * kMillisecond);
  pair.initiator->post(0, 1);
  pair.responder->wait(20 * kSecond);
  EXPECT_LT(monotonic_ns() - start, 2 * kSecond);
}

INSTANTIATE_TEST_SUITE_P(Software, TransportTest, testing::Values("shm", "tcp", "fake_rdma"));

struct RdmaCase {
  Op op;
  std::vector<std::pair<const char*, const char*>> options;
};

const std::vector<RdmaCase> kRdmaCases = {{Op::kEcho},
                                          {Op::kEcho, {{"echo-by", "write"}, {"immediate", ""}}},
                                          {Op::kSend},
                                          {Op::kSend, {{"acknowledge", "3"}}},
                                          {Op::kSend, {{"link-mode", "ud"}}},
                                          {Op::kEcho, {{"link-mode", "ud"}}},
                                          {Op::kSend, {{"receive-list", "2"}}},
                                          {Op::kWrite},
                                          {Op::kWrite, {{"immediate", ""}}},
                                          {Op::kRead},
                                          {Op::kCompareAndSwap},
                                          {Op::kFetchAndAdd}};

LinkSpec rdma_spec(const RdmaCase& run, uint32_t depth, unsigned queues, bool verify) {
  LinkSpec spec{.op = run.op, .max_size = is_atomic(run.op) ? kAtomicSize : 300, .depth = depth, .verify = verify};
  for (const auto& [name, value] : run.options) spec.options.set(name, value);
  spec.options.set("queues", std::to_string(queues));
  return spec;
}

void expect_two_steps(LinkPair& pair, uint64_t size, uint32_t signal_every) {
  constexpr uint64_t kCount = 500;
  for (int step = 0; step < 2; ++step) {
    pair.begin_step({.size = size, .signal_every = signal_every});
    EXPECT_EQ(pair.carry(kCount), kCount);
    EXPECT_EQ(pair.responder ? served_in_the_end(pair) : kCount, kCount);
    EXPECT_FALSE(pair.initiator->fault()) << pair.initiator->fault()->what();
    EXPECT_FALSE(pair.responder && pair.responder->fault()) << pair.responder->fault()->what();
  }
}

TEST(RdmaLayer, CompletesEachOperationOnceOnSeveralQueuesInAnyOrder) {
  uint64_t seed = 0;
  for (const RdmaCase& run : kRdmaCases) {
    for (const auto order : {FakeFabric::Order::kAcrossQps, FakeFabric::Order::kAny}) {
      for (const auto& [depth, queues] : {std::pair(1U, 1U), {32U, 1U}, {32U, 4U}, {7U, 3U}, {2U, 5U}}) {
        for (const auto& [verify, signal_every] : {std::pair(true, 1U), {false, 1U}, {false, std::min(depth, 4U)}}) {
          SCOPED_TRACE(fmt::format("case {}, depth {}, {} queues, verify {}, signal every {}", &run - kRdmaCases.data(),
                                   depth, queues, verify, signal_every));
          FakeFabric fabric{.order = order, .seed = ++seed};
          const LinkSpec spec = rdma_spec(run, depth, queues, verify);
          LinkPair pair(fake_rdma_transport(fabric), spec);
          expect_two_steps(pair, spec.max_size, signal_every);
          EXPECT_TRUE(queues == 1 || fabric.overtakes > 0);
        }
      }
    }
  }
}

TEST(RdmaLayer, ReadsOvertakeEachOtherOnOneQueue) {
  FakeFabric fabric{.order = FakeFabric::Order::kAny};
  LinkPair pair(fake_rdma_transport(fabric), rdma_spec({Op::kRead}, 32, 1, false));
  expect_two_steps(pair, 64, 1);
  EXPECT_GT(fabric.overtakes, 100);
}

TEST(RdmaLayer, EchoesByPollingWrittenMemory) {
  FakeFabric fabric;
  LinkPair pair(fake_rdma_transport(fabric), rdma_spec({Op::kEcho, {{"echo-by", "write"}}}, 1, 1, true));
  expect_two_steps(pair, 300, 1);
}

TEST(RdmaLayer, VerifyFindsOneChangedByteInAnyOperation) {
  for (const RdmaCase& run : kRdmaCases) {
    FakeFabric fabric{.corrupted_request = 0};
    const LinkSpec spec = rdma_spec(run, 8, 2, true);
    LinkPair pair(fake_rdma_transport(fabric), spec);
    pair.begin_step({.size = spec.max_size});
    pair.carry(100);
    const Endpoint& checker =
        pair.initiator->fault() || !pair.responder ? static_cast<Endpoint&>(*pair.initiator) : *pair.responder;
    EXPECT_TRUE(checker.fault()) << "case " << &run - kRdmaCases.data();
  }
}

// Host memory that claims to be out of the CPU's reach.
class DeviceBuffer final : public memory::Buffer {
 public:
  explicit DeviceBuffer(std::unique_ptr<Buffer> host) : Buffer(host->bytes(), std::nullopt), host_(std::move(host)) {}
  static std::unique_ptr<Buffer> allocate(const memory::Request& request) {
    return std::make_unique<DeviceBuffer>(memory::allocate_on_host(request));
  }

  bool cpu_accessible() const override { return false; }
  void copy_in(size_t offset, std::span<const std::byte> from) override { host_->copy_in(offset, from); }
  void copy_out(size_t offset, std::span<std::byte> to) const override { host_->copy_out(offset, to); }

 private:
  std::unique_ptr<Buffer> host_;
};

TEST(RdmaLayer, VerifiesMemoryThatTheCpuCannotAccessThroughCopies) {
  for (const RdmaCase& run : kRdmaCases) {
    for (const bool is_corrupted : {false, true}) {
      FakeFabric fabric{.corrupted_request = is_corrupted ? std::optional(0) : std::nullopt};
      LinkSpec spec = rdma_spec(run, 8, 2, true);
      spec.allocate = DeviceBuffer::allocate;
      LinkPair pair(fake_rdma_transport(fabric), spec);
      pair.begin_step({.size = spec.max_size});
      pair.carry(100);
      EXPECT_EQ(pair.initiator->fault() || (pair.responder && pair.responder->fault()), is_corrupted);
    }
  }
}

TEST(RdmaLayer, VerifiesSendsThatOvertakeEachOther) {
  for (const RdmaCase& run : {RdmaCase{Op::kEcho}, {Op::kSend}, {Op::kSend, {{"acknowledge", "3"}}}}) {
    FakeFabric fabric{.order = FakeFabric::Order::kBalanced};
    LinkPair pair(fake_rdma_transport(fabric), rdma_spec(run, 16, 1, true));
    expect_two_steps(pair, 300, 1);
    EXPECT_GT(fabric.overtakes, 10);
  }
}

}  // namespace
}  // namespace rackgauge
