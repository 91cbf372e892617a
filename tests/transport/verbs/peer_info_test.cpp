#include "transport/verbs/peer_info.h"

#include "support/errors.h"

namespace rackgauge::verbs {
namespace {

using enum Gid::Type;

// As common adapters list them: each address twice.
PortInfo roce(std::initializer_list<const char*> addresses, uint32_t mtu = 4096) {
  PortInfo info{.device = "mlx5_0", .ethernet = true, .mtu = mtu};
  for (const char* address : addresses) {
    for (const Gid::Type type : {kRoceV1, kRoceV2})
      info.gids.push_back({static_cast<uint32_t>(info.gids.size()), parse_gid(address), type});
  }
  return PortInfo::parse(info.to_string());
}

TEST(GidChoice, BothEndsTakeRoceV2OnOneSubnetWhateverItsIndex) {
  const PortInfo client = roce({"fe80::1", "::ffff:192.0.2.1"});
  const PortInfo server = roce({"fe80::2", "2001:db8::2", "::ffff:198.51.100.2", "::ffff:192.0.2.2"}, 1024);
  const Path there = choose_path(client, server, true);
  const Path back = choose_path(server, client, false);
  EXPECT_EQ(std::pair(there.ours.index, there.theirs.index), std::pair(3U, 7U));
  EXPECT_EQ(std::pair(back.ours.index, back.theirs.index), std::pair(7U, 3U));
  EXPECT_EQ(there.theirs.describe(), "192.0.2.2, RoCE v2");
  EXPECT_EQ(there.mtu, 1024);
  EXPECT_EQ(back.mtu, 1024);
}

TEST(GidChoice, FollowsTheAddressThatTheUserCalled) {
  PortInfo server = roce({"::ffff:192.0.2.2", "2001:db8::2"});
  server.gids[3].carries_control = true;
  EXPECT_EQ(choose_path(roce({"::ffff:192.0.2.1", "2001:db8::1"}), server, true).ours.index, 3);
}

TEST(GidChoice, TheOtherEndMatchesOneThatIsGiven) {
  PortInfo client = roce({"fe80::1"});
  client.gids.pop_back();
  EXPECT_EQ(choose_path(client, roce({"::ffff:192.0.2.2", "fe80::2"}), true).theirs.index, 2);
}

TEST(GidChoice, ShowsBothTablesWhenNothingMatches) {
  EXPECT_THAT(error_of([] { choose_path(roce({"::ffff:192.0.2.1"}), roce({"2001:db8::2"}), true); }),
              AllOf(HasSubstr("1 (192.0.2.1, RoCE v2)"), HasSubstr("0 (2001:db8::2, RoCE v1)")));
}

TEST(GidChoice, InfiniBandNeedsGidsOnlyAcrossSubnetsOrOnRequest) {
  const auto infiniband = [](const char* gid, bool wants_gid = false) {
    return PortInfo{.wants_gid = wants_gid, .mtu = 4096, .gids = {{0, parse_gid(gid), kInfiniBand}}};
  };
  EXPECT_FALSE(choose_path(infiniband("fe80::1"), infiniband("fe80::2"), true).global);
  EXPECT_TRUE(choose_path(infiniband("fe80::1"), infiniband("fe80::2", true), true).global);
  EXPECT_TRUE(choose_path(infiniband("fec0:0:0:1::1"), infiniband("fec0:0:0:2::2"), true).global);
  EXPECT_THAT(error_of([&] { choose_path(infiniband("fe80::1"), roce({"fe80::2"}), true); }), HasSubstr("one fabric"));
}

TEST(PeerInfo, RefusesAFieldThatIsMissingGarbledOrOutOfRange) {
  const std::string blob = QpInfo{.lid = 7, .qpn = 17, .address = UINT64_MAX, .gid = parse_gid("fe80::1")}.to_string();
  EXPECT_TRUE(QpInfo::is_in(blob) && !PortInfo::is_in(blob));
  EXPECT_EQ(QpInfo::parse(blob).address, UINT64_MAX);
  for (const auto& [sound, damaged] :
       {std::pair("qpn", "other"), {"17", "null"}, {"17", "-1"}, {"17", "4294967296"}, {"fe80::1", "x"}, {"}", ""}}) {
    std::string text = blob;
    text.replace(text.find(sound), std::string_view(sound).size(), damaged);
    EXPECT_THROW(QpInfo::parse(text), Error) << text;
  }
}

}  // namespace
}  // namespace rackgauge::verbs
