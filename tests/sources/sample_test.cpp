#include <gtest/gtest.h>

#include "sources/source.h"

namespace rackgauge::sources {
namespace {

TEST(Sample, ReadingsThatShareANameAndLabelsAreAllKept) {
  constexpr MetricFamily kFamily{"drops", MetricType::kCounter, ""};
  ScrapeContext in({});
  // The second round reuses the first one's layout.
  for (const double first : {1, 11}) {
    in.add(kFamily, {{"device", "a\xff"}}, first);
    in.add(kFamily, 2);
    // These differ only in bytes that are not UTF-8.
    in.add(kFamily, {{"device", "a\xfe"}}, 3);
    in.add(kFamily, {{"device", "a\xff"}}, 4);
    in.add(kFamily, 5);
    const Sample sample = in.finish();
    EXPECT_EQ(sample.values, (std::vector<double>{first, 2, 3, 4, 5}));
    EXPECT_EQ(sample.find_value("drops{device=\"a\uFFFD\"}"), first);
    EXPECT_EQ(sample.find_value("drops{device=\"a\uFFFD\",duplicate=\"1\"}"), 3);
    EXPECT_EQ(sample.find_value("drops{device=\"a\uFFFD\",duplicate=\"2\"}"), 4);
    EXPECT_EQ(sample.find_value("drops{duplicate=\"1\"}"), 5);
    EXPECT_EQ(sample.series()[3].label("duplicate"), "2");
  }
}

}  // namespace
}  // namespace rackgauge::sources
