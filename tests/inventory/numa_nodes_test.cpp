#include "inventory/numa_nodes.h"

#include "inventory/sysfs.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace rackgauge::inventory {
namespace {

// Nodes 0 and 2 have two CPUs each. Node 10 has none, and is beside node 2.
void write_three_nodes(const ScratchFolder& sysfs) {
  for (const auto& [node, cpus, distances] :
       {std::array{"0", "0-1", "10 21 28"}, std::array{"2", "2,3", "21 10 17"}, std::array{"10", "", "28 17 10"}}) {
    sysfs.write(fmt::format("devices/system/node/node{}/cpulist", node), fmt::format("{}\n", cpus));
    sysfs.write(fmt::format("devices/system/node/node{}/distance", node), fmt::format("{}\n", distances));
  }
}

TEST(NumaNodes, MayHaveGapsInTheirNumbersAndNoCpus) {
  const ScratchFolder sysfs;
  write_three_nodes(sysfs);
  const NumaNodes nodes({.sysfs = sysfs.path()});
  EXPECT_THAT(nodes.all(), ElementsAre(0, 2, 10));
  EXPECT_EQ(nodes.node_of(3), 2);
  EXPECT_EQ(nodes.node_of(4), std::nullopt);
  EXPECT_EQ(nodes.distance(0, 2), 21);
  EXPECT_EQ(nodes.distance(10, 2), 17);
  EXPECT_TRUE(nodes.is_far(0, 2));
  EXPECT_TRUE(nodes.is_far(10, 0));
  EXPECT_FALSE(nodes.is_far(10, 2));
  EXPECT_FALSE(nodes.is_far(7, 0));
}

TEST(NumaNodes, AUnifiedBusDeviceGivesItsDomainInHex) {
  const ScratchFolder folder;
  folder.write("class/ubcore/udma0/device/numa", "0x00\n");
  folder.write("class/ubcore/udma1/device/numa", "0x10\n");
  folder.write("class/ubcore/udma2/device/numa", "0xffff\n");
  const Sysfs sysfs({.sysfs = folder.path()});
  EXPECT_EQ(sysfs.ub_device("udma0").numa_node(), 0);
  EXPECT_EQ(sysfs.ub_device("udma1").numa_node(), 16);
  EXPECT_EQ(sysfs.ub_device("udma2").numa_node(), std::nullopt);
}

TEST(NumaNodes, ASoftwareDeviceHasTheNodeThatAllBelowItHave) {
  const ScratchFolder folder;
  for (const auto& [name, node] : {std::pair{"eth0", 0}, {"eth1", 1}, {"eth2", 1}})
    folder.write(fmt::format("class/net/{}/device/numa_node", name), std::to_string(node));
  for (const char* link : {"near/lower_eth1", "near/lower_eth2", "split/lower_eth0", "split/lower_eth1",
                           "vlan/lower_near", "loop/lower_loop"})
    folder.write(fmt::format("class/net/{}", link), "");
  folder.write("class/infiniband/rxe0/parent", "vlan\n");
  const Sysfs sysfs({.sysfs = folder.path()});
  EXPECT_EQ(sysfs.rdma_adapter("rxe0").numa_node(), 1);
  EXPECT_EQ(sysfs.interface("split").numa_node(), std::nullopt);
  EXPECT_EQ(sysfs.interface("loop").numa_node(), std::nullopt);
}

}  // namespace
}  // namespace rackgauge::inventory
