#include "agent/health.h"

#include <gmock/gmock.h>

namespace rackgauge::agent {
namespace {

SampleBatch round_of(std::string_view source, SourceState state, uint64_t errors = 0) {
  return {std::make_shared<sources::Sample>(
      sources::Sample{.source = source,
                      .state = state,
                      .costs = {.errors = errors},
                      .values = std::vector<double>(state == SourceState::kOk ? 1 : 0)})};
}

TEST(HealthFeed, GoesWithEveryTenthRoundOrEveryTenSeconds) {
  const std::list<Exporter> outputs;
  const auto rounds_with_health = [&](Nanos interval) {
    HealthFeed feed(interval, outputs);
    std::vector<int> rounds;
    for (int round = 0; round <= 20; ++round) {
      // Each comes a little earlier than the last.
      if (feed.extend(round_of("load", SourceState::kOk), kDay + round * (interval - 1000)).size() == 2)
        rounds.push_back(round);
    }
    return rounds;
  };
  EXPECT_THAT(rounds_with_health(20 * kMillisecond), testing::ElementsAre(0, 10, 20));
  EXPECT_THAT(rounds_with_health(2 * kSecond), testing::ElementsAre(0, 5, 10, 15, 20));
  EXPECT_EQ(rounds_with_health(kMinute).size(), 21U);
}

TEST(HealthFeed, AChangeGoesAtOnceAndASilentSourceIsRepeated) {
  const std::list<Exporter> outputs;
  HealthFeed feed(kSecond, outputs);
  feed.extend(round_of("load", SourceState::kOk), 1 * kSecond);
  feed.extend(round_of("rdma", SourceState::kStale), 2 * kSecond);
  const SampleBatch failed = feed.extend(round_of("load", SourceState::kFailed, 1), 3 * kSecond);
  ASSERT_EQ(failed.size(), 2U);
  EXPECT_EQ(failed[1]->find_value(R"(rackgauge_source_state{source="load",state="failed"})"), 1);
  EXPECT_FALSE(failed[1]->find_value(R"(rackgauge_source_state{source="load",state="ok"})"));

  EXPECT_TRUE(feed.extend(round_of("load", SourceState::kFailed, 2), 4 * kSecond).empty());
  EXPECT_TRUE(feed.extend({}, 22 * kSecond).empty());
  const SampleBatch alone = feed.extend({}, 23 * kSecond);
  ASSERT_EQ(alone.size(), 1U);
  EXPECT_EQ(alone[0]->find_value(R"(rackgauge_source_state{source="rdma",state="stale"})"), 1);
  EXPECT_EQ(alone[0]->find_value(R"(rackgauge_source_errors_total{source="load"})"), 2);
}

}  // namespace
}  // namespace rackgauge::agent
