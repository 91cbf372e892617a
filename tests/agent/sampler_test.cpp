#include "agent/sampler.h"

#include <gtest/gtest.h>

#include <condition_variable>
#include <mutex>

namespace rackgauge::agent {
namespace {

// A source whose first read blocks until the test lets it go.
struct Gate {
  std::mutex mutex;
  std::condition_variable changed;
  bool is_open = false;
  std::vector<std::string_view> last_batch;
};

Gate& gate() {
  static Gate one;
  return one;
}

sources::Source quick_source(const sources::Settings& /*settings*/) {
  return [](sources::ScrapeContext&) {};
}

sources::Source gated_source(const sources::Settings& /*settings*/) {
  return [](sources::ScrapeContext&) {
    std::unique_lock lock(gate().mutex);
    gate().changed.wait(lock, [] { return gate().is_open; });
  };
}

bool sees_batch(const std::vector<std::string_view>& names) {
  std::unique_lock lock(gate().mutex);
  return gate().changed.wait_for(lock, std::chrono::seconds(30), [&] { return gate().last_batch == names; });
}

TEST(Sampler, ASlowSourceIsIsolatedAndRejoinsInItsPlaceOnceItIsQuick) {
  static constexpr std::array<sources::SourceInfo, 3> kSources = {
      {{"first", quick_source, ""}, {"slow", gated_source, ""}, {"last", quick_source, ""}}};
  std::vector<Scheduled> schedule;
  schedule.reserve(kSources.size());
  for (const sources::SourceInfo& source : kSources) schedule.push_back({&source, 10 * kMillisecond});
  gate().is_open = false;
  const Sampler sampler(schedule, {}, [](const SampleBatch& batch) {
    const std::scoped_lock lock(gate().mutex);
    gate().last_batch.clear();
    for (const auto& sample : batch) gate().last_batch.push_back(sample->source);
    gate().changed.notify_all();
  });
  EXPECT_TRUE(sees_batch({"first", "last"}));
  {
    const std::scoped_lock lock(gate().mutex);
    gate().is_open = true;
    gate().changed.notify_all();
  }
  EXPECT_TRUE(sees_batch({"first", "slow", "last"}));
}

}  // namespace
}  // namespace rackgauge::agent
