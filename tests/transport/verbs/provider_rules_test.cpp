#include "transport/verbs/provider_rules.h"

#include "support/errors.h"
#include "transport/verbs/peer_info.h"

namespace rackgauge::verbs {
namespace {

TEST(InlineSize, BisectionFindsEveryLimitInNineTrials) {
  for (uint32_t limit = 0; limit < 220; ++limit) {
    unsigned trials = 0;
    const auto refusing = [&](uint32_t bytes) {
      ++trials;
      return bytes <= limit ? std::optional(bytes) : std::nullopt;
    };
    EXPECT_EQ(most_inline_below(220, refusing), limit);
    EXPECT_LE(trials, 1 + 8);
  }
}

TEST(InlineSize, IsNoMoreThanWasGrantedAndIsNotBlamedForOtherRefusals) {
  EXPECT_EQ(most_inline_below(220, [](uint32_t bytes) { return std::min(bytes, 32U); }), 32);
  EXPECT_EQ(most_inline_below(220, [](uint32_t) { return std::nullopt; }), std::nullopt);
  EXPECT_EQ(most_inline_below(0, [](uint32_t bytes) { return bytes; }), std::nullopt);
}

TEST(DefaultMtu, IsAtMost2048OnConnectX3Alone) {
  EXPECT_EQ(default_mtu(4096, 0x2c9, 0x1003), 2048);
  EXPECT_EQ(default_mtu(1024, 0x2c9, 0x1007), 1024);
  EXPECT_EQ(default_mtu(4096, 0x2c9, 0x1021), 4096);
  EXPECT_EQ(default_mtu(4096, 0x8086, 0x1003), 4096);
}

TEST(Partitions, MustBeTheSameAndHaveAFullMember) {
  const auto connect = [](uint16_t client, uint16_t server) {
    const Gid gid{.address = parse_gid("fe80::1")};
    choose_path({.gids = {gid}, .pkey = client}, {.gids = {gid}, .pkey = server}, true);
  };
  EXPECT_NO_THROW(connect(0x8005, 0x0005));
  EXPECT_NO_THROW(connect(0xffff, 0xffff));
  EXPECT_NO_THROW(connect(0, 0x7fff));
  EXPECT_THAT(error_of([&] { connect(0x8005, 0x8006); }), AllOf(HasSubstr("0x8005"), HasSubstr("0x8006")));
  EXPECT_THAT(error_of([&] { connect(0x7fff, 0x7fff); }), HasSubstr("--pkey-index"));
}

}  // namespace
}  // namespace rackgauge::verbs
