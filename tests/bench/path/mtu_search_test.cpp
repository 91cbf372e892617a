#include "bench/path/mtu_search.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace rackgauge {
namespace {

// A sender with MTU `own` behind a hop with MTU `narrowest`.
struct NarrowPath {
  PacketSizes search(std::optional<uint64_t> likely = {}) {
    return search_packet_sizes({[this] { return own; }, [this](uint64_t bytes, bool) { return passes(bytes); }},
                               likely);
  }

  bool passes(uint64_t bytes) {
    if (bytes > narrowest && sends_icmp) own = narrowest;
    const bool arrived = (bytes <= narrowest || sends_icmp) && !is_lost(probes++);
    timeouts += arrived ? 0 : 1;
    return arrived;
  }

  uint64_t own = 9000;
  uint64_t narrowest = 9000;
  bool sends_icmp = false;
  std::function<bool(unsigned probe)> is_lost = [](unsigned) { return false; };
  unsigned probes = 0;
  unsigned timeouts = 0;
};

TEST(MtuSearch, ASoundPathTakesOneProbe) {
  NarrowPath path;
  const PacketSizes sizes = path.search();
  EXPECT_EQ(sizes.passed_bytes, 9000U);
  EXPECT_FALSE(sizes.is_black_hole());
  EXPECT_EQ(path.probes, 1U);
}

TEST(MtuSearch, FindsEveryBlackHoleToTheByteInFewTimeouts) {
  for (uint64_t narrowest = 576; narrowest < 9000; ++narrowest) {
    NarrowPath path{.narrowest = narrowest};
    const PacketSizes sizes = path.search();
    ASSERT_EQ(sizes.passed_bytes, narrowest);
    ASSERT_EQ(sizes.dropped_bytes, 9000U);
    // The full size, four ladders of 16 steps, and the two that decide.
    ASSERT_LE(path.timeouts, 7U) << narrowest;
  }
}

TEST(MtuSearch, AnIcmpErrorIsNoBlackHole) {
  const PacketSizes sizes = NarrowPath{.narrowest = 1400, .sends_icmp = true}.search();
  EXPECT_EQ(sizes.passed_bytes, 1400U);
  EXPECT_FALSE(sizes.is_black_hole());
}

TEST(MtuSearch, ProbesThatAreLostByChanceChangeNothing) {
  for (const uint64_t narrowest : {1504U, 9000U}) {
    for (unsigned lost = 0; lost < 40; ++lost) {
      NarrowPath path{.narrowest = narrowest, .is_lost = [=](unsigned probe) { return probe == 0 || probe == lost; }};
      const PacketSizes sizes = path.search();
      ASSERT_EQ(sizes.passed_bytes, narrowest) << lost;
      ASSERT_EQ(sizes.is_black_hole(), narrowest < 9000) << lost;
    }
  }
}

TEST(MtuSearch, APathThatGoesDeadIsNoBlackHole) {
  for (unsigned last = 1; last < 4; ++last) {
    NarrowPath path{.is_lost = [=](unsigned probe) { return probe == 0 || probe > last; }};
    EXPECT_THROW(path.search(), Error) << last;
  }
}

TEST(MtuSearch, TheRoomForAVlanTagIsNotPartOfTheMtu) {
  EXPECT_EQ(mtu_for(1504), 1500U);
  EXPECT_EQ(mtu_for(9220), 9216U);
  EXPECT_EQ(mtu_for(1500), 1500U);
  EXPECT_EQ(mtu_for(1437), 1437U);
}

}  // namespace
}  // namespace rackgauge
