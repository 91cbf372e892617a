#include "transport/shm/bulk_copier.h"

#include <gtest/gtest.h>

namespace rackgauge::shm {
namespace {

// The share of 1 GiB that bypasses the cache.
double bypassed_share(CopyChooser& chooser, uint64_t cached_cost, uint64_t bypass_cost) {
  constexpr int kPieces = 16384;
  int bypassed = 0;
  for (int sge = 0; sge < kPieces; ++sge) {
    bypassed += chooser.bypass_cache() ? 1 : 0;
    chooser.record(64 * kKiB, chooser.bypass_cache() ? bypass_cost : cached_cost);
  }
  return static_cast<double>(bypassed) / kPieces;
}

TEST(CopyChooser, FollowsTheCheaperWayAsItChanges) {
  CopyChooser chooser;
  EXPECT_LT(bypassed_share(chooser, 100, 200), 0.03);
  EXPECT_GT(bypassed_share(chooser, 600, 200), 0.95);
  EXPECT_LT(bypassed_share(chooser, 100, 200), 0.16);
}

TEST(CopyPastCache, CopiesExactlyTheBytesAskedForAtAnyAlignment) {
  std::array<std::byte, 400> from{};
  for (size_t index = 0; index < from.size(); ++index) from[index] = static_cast<std::byte>(index % 251 + 1);
  for (size_t offset = 0; offset < 70; ++offset) {
    for (const size_t length : {1, 15, 16, 63, 64, 65, 300}) {
      alignas(64) std::array<std::byte, 400> to{};
      std::array<std::byte, 400> expected{};
      std::memcpy(&expected[offset], &from[3], length);
      copy_past_cache(std::span(to).subspan(offset, length), &from[3]);
      ASSERT_EQ(to, expected);
    }
  }
}

}  // namespace
}  // namespace rackgauge::shm
