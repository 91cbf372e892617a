#include "transport/datagram.h"

#include <gtest/gtest.h>
#include <netinet/in.h>

#include "base/wait.h"
#include "support/fake_rdma.h"
#include "support/link_pair.h"
#include "transport/registry.h"
#include "transport/udp/reports.h"

namespace rackgauge {
namespace {

// A socket that is not connected has no MTU, but its error is another.
bool kernel_gives_mtu() {
  const Fd probe(socket(AF_INET, SOCK_DGRAM, 0));
  int value = 0;
  socklen_t length = sizeof value;
  return getsockopt(probe.get(), SOL_IP, IP_MTU, &value, &length) == 0 || errno != ENOPROTOOPT;
}

bool kernel_takes_timestamping() {
  const Fd probe(socket(AF_INET, SOCK_DGRAM, 0));
  const int none = 0;
  return setsockopt(probe.get(), SOL_SOCKET, SO_TIMESTAMPING, &none, sizeof none) == 0;
}

TEST(DatagramNumbers, NameOnlyPostedOperationsOfThisStepAcrossTheWrap) {
  DatagramNumbers numbers(8);
  numbers.add_posted(250);
  numbers.begin_step();
  numbers.add_posted(10);
  EXPECT_EQ(numbers.of(7), 1);
  EXPECT_EQ(numbers.operations(254, 4)->first, 4);
  EXPECT_EQ(numbers.operations(3, 1)->first, 9);
  EXPECT_FALSE(numbers.operations(249, 1));
  EXPECT_FALSE(numbers.operations(4, 1));
  EXPECT_FALSE(numbers.operations(3, 2));
}

TEST(Udp, CarriesEchoesAndSendsOfSeveralSizesSinglyAndSegmented) {
  if (!kernel_gives_mtu()) GTEST_SKIP() << "no IP_MTU, as under qemu-user";
  for (const Op op : {Op::kEcho, Op::kSend}) {
    for (const uint32_t depth : {1, 100}) {
      LinkPair pair("udp", {.op = op, .max_size = 1400, .depth = depth, .verify = true});
      for (const uint64_t size : {4, 64, 1400}) {
        const uint64_t ops = depth == 1 ? 100 : 9000;
        pair.begin_step({.size = size});
        EXPECT_EQ(pair.carry(ops), ops);
        EXPECT_EQ(pair.responder->served(), ops);
      }
    }
  }
}

TEST(Udp, CountsWhatAFullReceiveBufferDrops) {
  if (!kernel_gives_mtu()) GTEST_SKIP() << "no IP_MTU, as under qemu-user";
  constexpr uint32_t kSent = 64;
  LinkSpec spec{.op = Op::kSend, .max_size = 1000, .depth = kSent, .may_sleep = true};
  spec.options.set("receive-buffer", "4K");
  LinkPair pair("udp", spec);
  pair.begin_step({.size = 1000});
  ASSERT_EQ(pair.initiator->post(0, kSent), kSent);
  pair.responder->serve();
  pair.responder->wait(0);
  pair.responder->serve();
  const uint64_t arrived = pair.reap();
  EXPECT_LT(arrived, 8);
  EXPECT_EQ(pair.initiator->as_datagrams()->receiver_drops(), kSent - arrived);
}

TEST(UdpReports, SurviveBeingCutAnywhere) {
  const std::array<udp::Report, 3> sent = {{{7, 2}, {5, 0}, {UINT32_MAX, 1}}};
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
  const Fd out(ends[0]);
  const Fd in(ends[1]);
  udp::ReportReader reader(in);
  std::vector<uint32_t> values;
  for (const std::byte byte : std::as_bytes(std::span(sent))) {
    send(out.get(), &byte, 1, 0);
    const std::span<const udp::Report> reports = reader.read().value();
    for (const udp::Report& report : reports) values.insert(values.end(), {report.value, report.count});
  }
  EXPECT_EQ(values, (std::vector<uint32_t>{7, 2, UINT32_MAX, 1}));
  EXPECT_EQ(reader.drops(), 5);
}

TEST(RdmaDatagrams, ALostOneHoldsItsQueueOnlyUntilItIsReleased) {
  for (const Op op : {Op::kEcho, Op::kSend}) {
    FakeFabric fabric{.dropped_request = 0};
    LinkSpec spec{.op = op, .max_size = 1, .depth = 1, .verify = true};
    spec.options.set("link-mode", "ud");
    LinkPair pair(fake_rdma_transport(fabric), spec);
    pair.begin_step({.size = 1});
    ASSERT_EQ(pair.initiator->post(0, 1), 1);
    pair.responder->serve();
    EXPECT_EQ(pair.reap(), 0);
    EXPECT_EQ(pair.initiator->post(1, 1), 0);
    pair.initiator->as_datagrams()->release(0);
    ASSERT_EQ(pair.initiator->post(1, 1), 1);
    pair.responder->serve();
    std::array<Completion, 64> batch{};
    ASSERT_EQ(pair.initiator->reap(batch).completions, 1);
    EXPECT_EQ(batch.front().first, 1);
  }
}

TEST(TcpTimestamps, BothEndsStampTheSameEvenSample) {
  if (!kernel_takes_timestamping()) GTEST_SKIP() << "no SO_TIMESTAMPING, as under qemu-user";
  constexpr uint32_t kDepth = 50;
  for (const auto& [op, size] : {std::pair(Op::kEcho, 64), {Op::kSend, 300'000}, {Op::kRead, 5000}}) {
    LinkPair pair("tcp", {.op = op, .max_size = 300'000, .depth = kDepth});
    // The kernel starts to stamp arrivals a moment after the first socket has asked.
    pair.begin_step({.size = 1, .stamp_every = 21, .most_stamped = 9});
    sleep_for(20 * kMillisecond);
    pair.begin_step({.size = static_cast<uint64_t>(size), .stamp_every = 21, .most_stamped = 9});
    ASSERT_EQ(pair.carry(15 * 21), 15 * 21);
    for (Endpoint* end : std::initializer_list<Endpoint*>{pair.initiator.get(), pair.responder.get()}) {
      std::vector<uint64_t> ops;
      for (const OpStamps& stamps : end->take_stamps()) ops.push_back(stamps.op);
      EXPECT_EQ(ops, (std::vector<uint64_t>{0, 42, 84, 126, 168, 210, 252, 294}));
    }
  }
}

}  // namespace
}  // namespace rackgauge
