#include <gtest/gtest.h>

#include <future>

#include "load/worker_pool.h"

namespace rackgauge {
namespace {

TEST(WorkerBarrier, WorkersShareOneStartEvenIfOneIsLate) {
  const RealTime time{Clock::calibrate({})};
  const Signals signals;
  WorkerBarrier gate(3);
  const auto arrive = [&] { return gate.arrive(time, signals, WaitMode::kYield); };
  std::future<Nanos> first = std::async(std::launch::async, arrive);
  std::future<Nanos> second = std::async(std::launch::async, arrive);
  sleep_for(20 * kMillisecond);
  EXPECT_FALSE(gate.start());
  const Nanos last_arrival = time.now();
  const Nanos start = arrive();
  EXPECT_GT(start, last_arrival);
  EXPECT_EQ(first.get(), start);
  EXPECT_EQ(second.get(), start);
}

}  // namespace
}  // namespace rackgauge
