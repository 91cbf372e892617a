#include "profile/aggregator.h"

#include <gmock/gmock.h>

#include "profile/record/backlog.h"

namespace rackgauge::profile {
namespace {

// Above the kernel's highest, so that /proc has nothing on them.
constexpr pid_t kFirst = 5'000'001;
constexpr pid_t kOther = 5'000'002;
constexpr uint64_t kPeriod = 1000;

class AggregatorTest : public testing::Test {
 protected:
  enum RingNumber : uint32_t { kTasks, kSamples };

  void add(RingNumber ring, pid_t tid, Nanos time, decltype(cpu::Record::body) body,
           std::span<const std::byte> bytes = {}) {
    aggregator_.add({ring, {tid, tid, time, body}, bytes});
  }
  void name(pid_t tid, std::string_view name) {
    add(kTasks, tid, 0, cpu::NameRecord{tid, tid, name, true}, std::as_bytes(std::span(name)));
  }
  void sample(pid_t tid, uint64_t cycles, uint64_t instructions) {
    const std::array<uint64_t, 4> words = {cycles, 0, instructions, 0};
    add(kSamples, tid, 0, cpu::SampleRecord{.period = kPeriod, .group_words = words}, std::as_bytes(std::span(words)));
  }
  std::map<std::string, double> ipc_of_threads() {
    aggregator_.finish(0);
    std::map<std::string, double> figures;
    for (const ProfileResult::Stack& stack : result_.stacks)
      figures[stack.thread] = ipc_of(result_, stack.counts).value();
    return figures;
  }

  const Stream tasks_{};
  const Stream samples_{.kind = Stream::Kind::kSamples, .group = {{}, {}}, .events = {0, 1}};
  const cpu::Target target_ = cpu::Target::command(kFirst);
  ProfileResult result_{.events = {{"cycles:u"}, {"cpu/instructions/"}}};
  Aggregator aggregator_{{{&tasks_, 0}, {&samples_, 0}}, target_, {}, result_};
};

TEST_F(AggregatorTest, EachThreadsGroupCountsOnItsOwn) {
  name(kFirst, "fast");
  name(kOther, "slow");
  for (uint64_t count = 1; count <= 3; ++count) {
    sample(kFirst, count * kPeriod, count * 3 * kPeriod);
    sample(kOther, count * kPeriod, count * kPeriod / 4);
  }
  EXPECT_EQ(ipc_of_threads(), (std::map<std::string, double>{{"fast", 3}, {"slow", 0.25}}));
}

TEST_F(AggregatorTest, TheSampleAfterALossDoesNotGetTheLostOnesCounts) {
  name(kFirst, "app");
  sample(kFirst, kPeriod, 2 * kPeriod);
  add(kSamples, kFirst, 0, cpu::LostRecord{98});
  sample(kFirst, 100 * kPeriod, 200 * kPeriod);
  EXPECT_EQ(ipc_of_threads().at("app"), 2);
  EXPECT_EQ(std::tuple(result_.samples, result_.lost_samples, result_.lost_records), std::tuple(2U, 98U, 0U));
}

TEST_F(AggregatorTest, AThrottleLastsUntilTheNextTickAtMost) {
  add(kSamples, kFirst, kMillisecond, cpu::ThrottleRecord{true});
  add(kSamples, kFirst, 3 * kMillisecond, cpu::ThrottleRecord{false});
  add(kSamples, kFirst, 4 * kMillisecond, cpu::ThrottleRecord{true});
  add(kSamples, kFirst, kMinute, cpu::ThrottleRecord{false});
  EXPECT_EQ(std::pair(result_.throttles, result_.throttled_ns), std::pair(uint64_t{2}, 12 * kMillisecond));
}

TEST(Backlog, RecordsComeInOrderOfTimeOnceNoEarlierOneCan) {
  Backlog backlog;
  std::vector<Nanos> taken;
  const auto pass = [&](std::initializer_list<Nanos> times, Nanos complete_until) {
    std::vector<QueuedRecord> records;
    for (const Nanos time : times) records.push_back({0, {.time = time, .body = cpu::SwitchRecord{}}, {}});
    backlog.add(std::move(records), complete_until);
    return backlog.take(Deadline::after(0), [&](const QueuedRecord& record) { taken.push_back(record.time()); });
  };
  EXPECT_TRUE(pass({10, 40, 20}, 25));
  EXPECT_THAT(taken, testing::ElementsAre(10, 20));
  EXPECT_FALSE(pass({30}, kNever));
  EXPECT_THAT(taken, testing::ElementsAre(10, 20, 30, 40));
}

}  // namespace
}  // namespace rackgauge::profile
