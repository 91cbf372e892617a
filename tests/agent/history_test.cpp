#include "agent/outputs/history.h"

#include <gtest/gtest.h>

#include <random>

#include "sources/source.h"

namespace rackgauge::agent {
namespace {

using Figures = std::map<std::string, double>;

Figures figures_of(const sources::Sample& sample) {
  Figures figures;
  for (size_t index = 0; const sources::TimeSeries& series : sample.series())
    figures[std::string(series.key)] = sample.values[index++];
  return figures;
}

TEST(History, HoldsExactlyTheNewestSamplesThroughWrapsAndChangesOfLayout) {
  std::mt19937 random(1);
  for (const size_t bytes : {300, 2000, 50'000}) {
    History history;
    history.reserve(bytes);
    sources::ScrapeContext reading({});
    std::vector<Figures> added;
    for (unsigned devices = 3; added.size() < 1000;) {
      if (random() % 10 == 0) devices = 1 + random() % 12;
      for (unsigned device = 0; device < devices; ++device)
        reading.add({"x", MetricType::kGauge, ""}, {{"device", std::to_string(device)}}, random() % 3);
      sources::Sample sample = reading.finish();
      sample.source = "one";
      sample.monotonic_ns = static_cast<Nanos>(added.size()) * History::kResolution;
      added.push_back(figures_of(sample));
      history.add({std::make_shared<const sources::Sample>(sample)});
      if (added.size() % 97 != 0) continue;

      History::Cursor cursor = history.snapshot();
      std::vector<Figures> kept;
      for (SampleBatch batch = cursor.next(); !batch.empty(); batch = cursor.next())
        kept.push_back(figures_of(*batch[0]));
      EXPECT_GE(kept.size(), std::min(added.size(), bytes / 600));
      ASSERT_TRUE(std::equal(kept.rbegin(), kept.rend(), added.rbegin())) << bytes << " bytes, sample " << added.size();
    }
  }
}

}  // namespace
}  // namespace rackgauge::agent
