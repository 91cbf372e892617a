#include "mesh/fleet.h"

#include <fmt/format.h>

#include "mesh/inventory.h"
#include "support/errors.h"
#include "support/scratch_folder.h"
#include "support/simulated_fleet.h"

namespace rackgauge::mesh {
namespace {

// For each rail, every rank's device.
std::vector<std::string> devices_of(const Fleet& fleet) {
  std::vector<std::string> rails;
  for (size_t rail = 0; rail < fleet.rails().size(); ++rail) {
    std::vector<std::string> devices(fleet.size());
    for (size_t rank = 0; rank < fleet.size(); ++rank) devices[rank] = fleet.device_of(rank, rail);
    rails.push_back(fmt::to_string(fmt::join(devices, ",")));
  }
  return rails;
}

TEST(MeshFleet, RanksInOneNetworkStackNeedOnlyLoopback) {
  const Fleet fleet(std::vector(3, simulated_nodes(1, 2).front()), {});
  ASSERT_EQ(fleet.rails().size(), 1);
  EXPECT_EQ(fleet.rails()[0].ports[2].value_or(Port()).address, "127.0.0.1");
  EXPECT_EQ(fleet.name_of(2), "node0 (rank 2)");
}

TEST(MeshFleet, ARailIsFoundByNameOrSubnetAlsoWhenRankZeroLacksIt) {
  std::vector<Node> nodes = simulated_nodes(4, 2);
  nodes[0].interfaces.pop_back();
  nodes[3].interfaces[1].device = "ens5";
  EXPECT_THAT(devices_of(Fleet(nodes, {})), ElementsAre("eth0,eth0,eth0,eth0", ",eth1,eth1,ens5"));
  EXPECT_THAT(devices_of(Fleet(nodes, {.devices = {"eth1"}})), ElementsAre(",eth1,eth1,"));
}

TEST(MeshFleet, ABridgeWithTheSameAddressEverywhereIsNoRail) {
  std::vector<Node> nodes = simulated_nodes(2);
  for (Node& node : nodes) node.interfaces.push_back({.device = "docker0", .address = "192.0.2.1"});
  EXPECT_THAT(devices_of(Fleet(nodes, {})), ElementsAre("eth0,eth0"));
}

TEST(MeshFleet, HostsWithoutACommonRailAreRefused) {
  EXPECT_THAT(usage_error_of([] { Fleet(simulated_nodes(2, 0), {}); }), HasSubstr("no addresses"));
  EXPECT_THAT(usage_error_of([] { Fleet(simulated_nodes(2), {.devices = {"ib0"}}); }), HasSubstr("'ib0'"));
}

TEST(MeshFleet, AdaptersMeetOverTheControlInterface) {
  std::vector<Node> nodes = simulated_nodes(3, 2);
  for (Node& node : nodes) node.adapters = {{.device = "mlx5_0", .number = 1}, {.device = "mlx5_1", .number = 1}};
  nodes[1].adapters.erase(nodes[1].adapters.begin());
  const Fleet fleet(nodes, {.adapters = true, .control_device = "eth1"});
  EXPECT_THAT(devices_of(fleet), ElementsAre("mlx5_0:1,,mlx5_0:1", "mlx5_1:1,mlx5_1:1,mlx5_1:1"));
  EXPECT_EQ(fleet.rails()[0].ports[2].value_or(Port()).address, nodes[2].interfaces[1].address);
}

TEST(MeshFleet, EachFactThatDiffersFromMostIsListed) {
  std::vector<Node> nodes = simulated_nodes(6);
  nodes[0].cpu = "zen3";
  nodes[1].host.kernel = nodes[5].host.kernel = "5.15";
  nodes[2].interfaces[0].mtu = 1500;
  nodes[3].interfaces[0].bits_per_s = 25'000'000'000;
  nodes[4].interfaces[0].firmware = "0.9";
  nodes[5].interfaces[0].firmware = "";
  std::vector<std::string> lines;
  for (const Difference& odd : Fleet(nodes, {}).differences())
    lines.push_back(fmt::format("{} {} {}", odd.fact, odd.value, fmt::join(odd.ranks, ",")));
  EXPECT_THAT(lines,
              ElementsAre("cpu zen3 0", "kernel 5.15 1,5", "mtu 1500 2", "link_rate 25.0 Gbit/s 3", "firmware 0.9 4"));
}

TEST(MeshInventory, HasTheActivePortsOfEachAdapter) {
  const ScratchFolder sysfs;
  sysfs.write("class/infiniband/mlx5_0/fw_ver", "28.39.1002\n");
  sysfs.write("class/infiniband/mlx5_0/ports/1/state", "1: DOWN\n");
  sysfs.write("class/infiniband/mlx5_0/ports/2/state", "4: ACTIVE\n");
  sysfs.write("class/infiniband/mlx5_0/ports/2/rate", "400 Gb/sec (4X NDR)\n");
  sysfs.write("class/infiniband/mlx5_0/ports/2/gid_attrs/ndevs/0", "eth7\n");
  sysfs.write("class/net/eth7/mtu", "4200\n");
  const Node node = read_node(Machine({.sysfs = sysfs.path()}), "verbs");
  ASSERT_EQ(node.adapters.size(), 1);
  const Port& port = node.adapters.front();
  EXPECT_EQ(std::tuple(port.label(), port.mtu, port.bits_per_s, port.firmware),
            std::tuple("mlx5_0:2", 4200, 400'000'000'000, "28.39.1002"));
}

}  // namespace
}  // namespace rackgauge::mesh
