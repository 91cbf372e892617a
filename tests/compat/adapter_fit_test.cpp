#include "compat/adapter_fit.h"

#include <gtest/gtest.h>

#include "support/scratch_folder.h"

namespace rackgauge::compat {
namespace {

TEST(DropInGid, TheBestIpv6OneIsGlobalThenRoceV2ThenFirst) {
  const ScratchFolder port;
  port.write("link_layer", "Ethernet\n");
  const auto add = [&](unsigned index, const char* gid, const char* type) {
    port.write(fmt::format("gids/{}", index), gid);
    port.write(fmt::format("gid_attrs/types/{}", index), type);
  };
  const auto best = [&] { return best_ipv6_gid(inventory::Sysfs({}), {"1", port.path().string() + '/'}); };
  add(0, "0000:0000:0000:0000:0000:ffff:c000:0201", "RoCE v2");
  add(1, "0000:0000:0000:0000:0000:0000:0000:0000", "");
  EXPECT_EQ(best(), std::nullopt);
  add(2, "fe80:0000:0000:0000:0000:0000:0000:0001", "RoCE v2");
  EXPECT_EQ(best(), 2U);
  add(3, "2001:0db8:0000:0000:0000:0000:0000:0001", "IB/RoCE v1");
  EXPECT_EQ(best(), 3U);
  add(4, "2001:0db8:0000:0000:0000:0000:0000:0001", "RoCE v2");
  add(10, "2001:0db8:0000:0000:0000:0000:0000:0002", "RoCE v2");
  EXPECT_EQ(best(), 4U);
  port.write("link_layer", "InfiniBand\n");
  EXPECT_EQ(best(), std::nullopt);
}

}  // namespace
}  // namespace rackgauge::compat
