#include "agent/outputs/json_line.h"

#include <gmock/gmock.h>

#include "base/json/codec.h"
#include "base/recording_format.h"
#include "sources/registry.h"

namespace rackgauge::agent {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(JsonLine, ReadsBackAsAnAgentSample) {
  sources::ScrapeContext scrape({});
  scrape.add({"drops_total", MetricType::kCounter, ""}, {{"device", "a\"b"}}, 7);
  scrape.add({"node_boot_time_seconds", MetricType::kGauge, ""}, 0.5);
  sources::Sample good = scrape.finish();
  good.source = "one";
  good.monotonic_ns = 3;
  good.unix_ns = 10 * kSecond + kSecond / 2;
  const SampleBatch batch = {
      std::make_shared<sources::Sample>(good),
      std::make_shared<sources::Sample>(sources::Sample{.source = "two", .state = SourceState::kAbsent}),
      std::make_shared<sources::Sample>(sources::Sample{.source = "three", .reason = "it hangs"})};
  DynologKeys keys;
  const std::string line = json_line(batch, {.name = "node7", .boot_id = "boot"}, &keys);
  EXPECT_TRUE(line.starts_with(kRecordingStart));

  const auto read = from_json<AgentSample>(line);
  EXPECT_EQ(read.schema, schema_of(AgentSample::kName));
  EXPECT_EQ(std::tie(read.host.name, read.host.boot_id), std::tuple("node7", "boot"));
  EXPECT_EQ(std::tie(read.unix_ns, read.monotonic_ns), std::tie(good.unix_ns, good.monotonic_ns));
  // Any key that the struct does not know would be here too.
  ASSERT_THAT(read.dynolog_keys, ElementsAre(Pair("uptime", testing::_)));
  EXPECT_EQ(read.dynolog_keys.front().second.number(), 10);
  ASSERT_EQ(read.sources.size(), 2);
  EXPECT_THAT(read.sources[0].values,
              ElementsAre(Pair(R"(drops_total{device="a\"b"})", 7), Pair("node_boot_time_seconds", 0.5)));
  EXPECT_EQ(read.sources[1].state, SourceState::kStale);
  // The struct writes each source just as the line does, so neither has a key that the other lacks.
  for (const SourceSample& source : read.sources) EXPECT_THAT(line, testing::HasSubstr(to_json(source)));
}

TEST(JsonLine, ReadersKnowEachTypedSeriesOfThisMachineForWhatItIs) {
  for (const sources::SourceInfo& info : sources::all_sources()) {
    const sources::Sample sample = sources::Collector(info, {}).collect();
    for (const sources::TimeSeries& series : sample.series()) {
      if (series.family.type == MetricType::kUntyped) continue;
      EXPECT_EQ(is_counter(series.key), series.family.type == MetricType::kCounter) << series.key;
    }
  }
  EXPECT_TRUE(is_counter("node_netstat_Tcp_RetransSegs") && is_counter("node_vmstat_pgfault"));
  EXPECT_FALSE(is_counter("node_netstat_Tcp_CurrEstab") || is_counter(R"(info{name="a_total"})"));
}

}  // namespace
}  // namespace rackgauge::agent
