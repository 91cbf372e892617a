#include <gmock/gmock.h>

#include "inventory/port.h"
#include "inventory/sysfs.h"
#include "support/scratch_folder.h"

namespace rackgauge::inventory {
namespace {

using testing::ElementsAre;

std::vector<std::string> names(const std::vector<Entry>& entries) {
  std::vector<std::string> all;
  all.reserve(entries.size());
  for (const Entry& entry : entries) all.push_back(entry.name);
  return all;
}

TEST(Inventory, ListsDevicesWithoutTheirNeighboursInSysfs) {
  const ScratchFolder folder;
  for (const char* entry : {"class/drm/card1", "class/drm/card0", "class/drm/card0-DP-1", "class/drm/renderD128",
                            "devices/system/node/node1", "devices/system/node/power", "class/ubcore/ubcore",
                            "class/ubcore/udma0/port2", "class/ubcore/udma0/power", "bus/pci/devices/0000:3b:00.0"})
    folder.write(std::string(entry) + "/uevent", "");
  const Sysfs sysfs({.sysfs = folder.path()});
  EXPECT_THAT(names(sysfs.gpus()), ElementsAre("card0", "card1"));
  EXPECT_THAT(names(sysfs.pci_functions()), ElementsAre("0000:3b:00.0"));
  EXPECT_THAT(names(sysfs.numa_nodes()), ElementsAre("1"));
  EXPECT_THAT(names(sysfs.ub_devices()), ElementsAre("udma0"));
  EXPECT_THAT(names(sysfs.ub_ports(sysfs.ub_device("udma0"))), ElementsAre("2"));
  EXPECT_TRUE(sysfs.rdma_adapters().empty());
}

TEST(Inventory, ADeviceIsOnTheNumaNodeOfItsPciFunction) {
  const ScratchFolder folder;
  folder.write("class/infiniband/mlx5_0/device/numa_node", "1\n");
  folder.write("class/infiniband/mlx5_1/device/numa_node", "-1\n");
  const Sysfs sysfs({.sysfs = folder.path()});
  EXPECT_EQ(sysfs.rdma_adapter("mlx5_0").numa_node(), 1);
  EXPECT_EQ(sysfs.rdma_adapter("mlx5_1").numa_node(), std::nullopt);
  EXPECT_EQ(sysfs.rdma_adapter("rxe0").numa_node(), std::nullopt);
}

TEST(Inventory, FollowsThePciTreeFromTheRootPortToADevice) {
  const ScratchFolder folder;
  const std::string function = "devices/pci0000:17/0000:17:02.0/0000:18:00.0/0000:19:00.1";
  folder.write(function + "/numa_node", "3\n");
  folder.write(function + "/device", "0x1021\n");
  folder.write(function + "/mlx5_core.sf.2/uevent", "");
  folder.write("class/infiniband/mlx5_4/uevent", "");
  std::filesystem::create_symlink(folder.path() / function / "mlx5_core.sf.2",
                                  folder.path() / "class/infiniband/mlx5_4/device");
  const Sysfs sysfs({.sysfs = folder.path()});
  const std::vector<Entry> path = sysfs.rdma_adapter("mlx5_4").pci_path();
  ASSERT_THAT(names(path), ElementsAre("0000:17:02.0", "0000:18:00.0", "0000:19:00.1"));
  EXPECT_EQ(names(path.back().pci_path()), names(path));
  EXPECT_EQ(sysfs.rdma_adapter("mlx5_4").numa_node(), 3);
  EXPECT_TRUE(sysfs.rdma_adapter("rxe0").pci_path().empty());
}

TEST(Inventory, ReportsAFolderThatCannotBeListedButNotOneThatIsMissing) {
  const ScratchFolder folder;
  folder.write("class/net/eth0/mtu", "1500");
  std::filesystem::create_symlink("drm", folder.path() / "class/drm");
  std::vector<int> codes;
  const Sysfs sysfs(folder.path().string() + '/', [&](const std::string&, int code) { codes.push_back(code); });
  EXPECT_TRUE(sysfs.rdma_adapters().empty());
  EXPECT_TRUE(sysfs.gpus().empty());
  EXPECT_THAT(codes, ElementsAre(ELOOP));
}

TEST(Inventory, AUbDeviceIsUpWithTheRateOfItsActivePorts) {
  const ScratchFolder sysfs;
  for (const auto& [port, state] : {std::pair("udma0/port0", "4"), {"udma0/port1", "1"}, {"udma1/port0", "1"}}) {
    sysfs.write(fmt::format("class/ubcore/{}/state", port), state);
    sysfs.write(fmt::format("class/ubcore/{}/active_speed", port), "12");
  }
  const std::vector<Port> devices = read_ub_devices({.sysfs = sysfs.path()});
  ASSERT_EQ(devices.size(), 2);
  EXPECT_EQ(std::tuple(devices[0].state, devices[0].bits_per_s, devices[1].state),
            std::tuple(PortState::kUp, 400'000'000'000, PortState::kNoLink));
}

TEST(Inventory, AUbBondIsUpWithoutPortsAndStandsForItsMembers) {
  const ScratchFolder sysfs;
  sysfs.write("class/ubcore/udma2/port0/state", "4");
  sysfs.write("class/ubcore/bonding_dev_0/ubdev", "bonding_dev_0");
  const std::vector<Port> devices = read_ub_devices({.sysfs = sysfs.path()});
  ASSERT_EQ(devices.size(), 1);
  EXPECT_EQ(std::tuple(devices[0].device, devices[0].state, devices[0].bits_per_s),
            std::tuple("bonding_dev_0", PortState::kUp, 0));
}

TEST(Inventory, HasEveryPortOfEachAdapter) {
  const ScratchFolder sysfs;
  sysfs.write("class/infiniband/mlx5_0/fw_ver", "28.39.1002\n");
  sysfs.write("class/infiniband/mlx5_0/ports/1/state", "1: DOWN\n");
  sysfs.write("class/infiniband/mlx5_0/ports/2/state", "4: ACTIVE\n");
  sysfs.write("class/infiniband/mlx5_0/ports/2/rate", "400 Gb/sec (4X NDR)\n");
  sysfs.write("class/infiniband/mlx5_0/ports/2/gid_attrs/ndevs/0", "eth7\n");
  sysfs.write("class/infiniband/mlx5_0/ports/2/counters/link_downed", "3\n");
  sysfs.write("class/net/eth7/mtu", "4200\n");
  const std::vector<Port> ports = read_rdma_ports({.sysfs = sysfs.path()});
  ASSERT_EQ(ports.size(), 2);
  EXPECT_EQ(ports.front().state, PortState::kNoLink);
  const Port& port = ports.back();
  EXPECT_EQ(std::pair(port.state, port.link_downs), std::pair(PortState::kUp, uint64_t{3}));
  EXPECT_EQ(std::tuple(port.label(), port.mtu, port.bits_per_s, port.firmware),
            std::tuple("mlx5_0:2", 4200, 400'000'000'000, "28.39.1002"));
}

}  // namespace
}  // namespace rackgauge::inventory
