#include "mesh/fleet.h"

#include <fmt/format.h>

#include "support/errors.h"
#include "support/simulated_fleet.h"

namespace rackgauge::mesh {
namespace {

// For each rail, every rank's device.
std::vector<std::string> devices_of(const Fleet& fleet) {
  std::vector<std::string> rails;
  for (size_t rail = 0; rail < fleet.rails().size(); ++rail) {
    std::vector<std::string> devices(fleet.size());
    for (size_t rank = 0; rank < fleet.size(); ++rank) devices[rank] = fleet.device_name(rank, rail);
    rails.push_back(fmt::to_string(fmt::join(devices, ",")));
  }
  return rails;
}

TEST(MeshFleet, RanksInOneNetworkStackNeedOnlyLoopback) {
  const Fleet fleet(std::vector(3, simulated_nodes(1, 2).front()), {});
  ASSERT_EQ(fleet.rails().size(), 1);
  EXPECT_EQ(fleet.rails()[0].ports[2].value_or(Port()).address, "127.0.0.1");
  EXPECT_EQ(fleet.names()[2], "node0 (rank 2)");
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

std::vector<std::string> skipped_of(const Fleet& fleet) {
  std::vector<std::string> rails;
  for (const SkippedRail& rail : fleet.skipped_rails())
    rails.push_back(fmt::format("{} {}", rail.name, name_of(kSkipReasons, rail.reason)));
  return rails;
}

// Six hosts, of which the first `affected` have their eth1 in that state, and without its address unless it `stays`.
std::vector<Node> with_eth1(size_t affected, PortState state, bool stays) {
  std::vector<Node> nodes = simulated_nodes(6, 2);
  for (Node& node : std::span(nodes).first(affected)) {
    Port& port = node.interfaces.back();
    port.state = state;
    if (!stays) port.address = port.subnet = "";
    if (state == PortState::kMissing) node.interfaces.pop_back();
  }
  return nodes;
}

TEST(MeshFleet, AConfiguredRailIsKeptHoweverManyOfItsPortsAreDown) {
  for (const PortState state : {PortState::kNoLink, PortState::kDisabled}) {
    for (size_t down = 1; down <= 6; ++down) {
      const Fleet fleet(with_eth1(down, state, true), {});
      ASSERT_EQ(fleet.rails().size(), 2);
      EXPECT_EQ(fleet.rails()[1].down.size(), down);
      EXPECT_EQ(Fleet(with_eth1(down, state, true), {.devices = {"eth1"}}).rails()[0].down.size(), down);
    }
  }
}

TEST(MeshFleet, CabledPortsThatHaveLostTheirAddressesAreDown) {
  for (size_t down = 1; down <= 5; ++down)
    EXPECT_EQ(Fleet(with_eth1(down, PortState::kNoAddress, false), {}).rails().at(1).down.size(), down);
}

TEST(MeshFleet, EveryRailThatIsLeftOutIsNamed) {
  EXPECT_THAT(skipped_of(Fleet(with_eth1(6, PortState::kNoLink, false), {})), ElementsAre("eth1 unconfigured"));
  EXPECT_THAT(skipped_of(Fleet(with_eth1(6, PortState::kNoAddress, false), {})), ElementsAre("eth1 unconfigured"));
  EXPECT_THAT(skipped_of(Fleet(with_eth1(5, PortState::kNoLink, false), {})), ElementsAre("eth1 few-hosts"));
  EXPECT_THAT(skipped_of(Fleet(with_eth1(5, PortState::kMissing, false), {})), ElementsAre("eth1 one-host"));
  EXPECT_THAT(skipped_of(Fleet(with_eth1(4, PortState::kMissing, false), {})), ElementsAre("eth1 few-hosts"));
  EXPECT_THAT(skipped_of(Fleet(with_eth1(3, PortState::kMissing, false), {})), ElementsAre());
  EXPECT_THAT(skipped_of(Fleet(simulated_nodes(6, 2), {.devices = {"eth0"}})), ElementsAre("eth1 not-chosen"));
}

TEST(MeshFleet, AnAdapterThatIsActiveAnywhereIsARailAndOneThatIsNowhereIsASpare) {
  const auto fleet_with = [](PortState first, PortState second, PortState second_on_rank_0) {
    std::vector<Node> nodes = simulated_nodes(6);
    for (Node& node : nodes)
      node.adapters = {{.device = "mlx5_0", .number = 1, .state = first},
                       {.device = "mlx5_1", .number = 1, .state = second}};
    nodes[0].adapters[1].state = second_on_rank_0;
    return Fleet(nodes, {.adapters = true});
  };
  using enum PortState;
  EXPECT_EQ(fleet_with(kUp, kNoLink, kUp).rails().at(1).down.size(), 5);
  EXPECT_EQ(fleet_with(kUp, kNotActive, kNotActive).rails().at(1).down.size(), 6);
  EXPECT_THAT(skipped_of(fleet_with(kUp, kNoLink, kNoLink)), ElementsAre("mlx5_1:1 unconfigured"));
  EXPECT_EQ(fleet_with(kNoLink, kNoLink, kNoLink).rails().at(1).down.size(), 6);
}

constexpr uint64_t kGigabit = 1'000'000'000;

// Each row is a rail, mlx5_0 and up, with its rate in Gbit/s on each host. A port at 0 is down, and then reports the
// 10 Gbit/s that InfiniBand ports do.
std::vector<Node> with_adapter_rates(const std::vector<std::vector<uint64_t>>& rails) {
  std::vector<Node> nodes = simulated_nodes(rails.front().size());
  for (size_t rank = 0; rank < nodes.size(); ++rank) {
    for (const std::vector<uint64_t>& rates : rails) {
      std::vector<Port>& adapters = nodes[rank].adapters;
      adapters.push_back({.device = fmt::format("mlx5_{}", adapters.size()),
                          .number = 1,
                          .bits_per_s = (rates[rank] == 0 ? 10 : rates[rank]) * kGigabit,
                          .state = rates[rank] == 0 ? PortState::kNoLink : PortState::kUp,
                          .is_hardware = true});
    }
  }
  return nodes;
}

TEST(MeshFleet, ManagementAndStoragePortsArePassedOverUnlessNamed) {
  const std::vector<Node> nodes =
      with_adapter_rates({{25, 25, 25, 25}, {400, 400, 400, 400}, {100, 0, 100, 200}, {400, 400, 400, 400}});
  const Fleet fleet(nodes, {.adapters = true});
  EXPECT_THAT(skipped_of(fleet), ElementsAre("mlx5_0:1 slower", "mlx5_2:1 slower"));
  EXPECT_EQ(fleet.skipped_rails().at(1).link_bits_per_s, 200 * kGigabit);
  EXPECT_EQ(fleet.rails().size(), 2);
  EXPECT_EQ(Fleet(nodes, {.adapters = true, .devices = {"mlx5_0", "mlx5_1"}}).rails().size(), 2);
}

TEST(MeshFleet, AFabricRailIsTestedHoweverManyOfItsPortsAreSlowOrDown) {
  for (const std::vector<uint64_t>& rates : std::vector<std::vector<uint64_t>>{
           {200, 400, 400, 400}, {200, 200, 200, 400}, {0, 400, 400, 400}, {0, 0, 0, 400}, {0, 0, 200, 200}}) {
    const Fleet fleet(with_adapter_rates({{400, 400, 400, 400}, rates}), {.adapters = true});
    EXPECT_EQ(fleet.rails().size(), 2) << testing::PrintToString(rates);
  }
}

TEST(MeshFleet, OneFasterPortDoesNotPushTheFabricOut) {
  EXPECT_EQ(Fleet(with_adapter_rates({{200, 200, 200}, {200, 200, 400}}), {.adapters = true}).rails().size(), 2);
  EXPECT_EQ(Fleet(with_adapter_rates({{200, 200}, {200, 400}}), {.adapters = true}).rails().size(), 2);
}

TEST(MeshFleet, ARailThatIsSlowerEverywhereStaysIfItHasTheFabricsCards) {
  std::vector<Node> nodes = with_adapter_rates({{400, 400}, {200, 200}, {200, 200}});
  for (Node& node : nodes) node.cards = {{"mlx5_0:1", "A"}, {"mlx5_1:1", "A"}, {"mlx5_2:1", "B"}};
  const Fleet fleet(nodes, {.adapters = true});
  EXPECT_THAT(skipped_of(fleet), ElementsAre("mlx5_2:1 slower"));
  EXPECT_EQ(fleet.rails().at(0).bits_per_s_of_same_cards, 0);
  EXPECT_EQ(fleet.rails().at(1).bits_per_s_of_same_cards, 400 * kGigabit);
}

TEST(MeshFleet, OnlyTheRatesOfHardwareRankInterfacesAndAdaptersStillMeetOnASlowOne) {
  std::vector<Node> nodes = simulated_nodes(3, 2);
  for (const bool is_hardware : {false, true}) {
    for (Node& node : nodes) {
      node.interfaces[0].bits_per_s = kGigabit;
      for (Port& port : node.interfaces) port.is_hardware = is_hardware;
    }
    EXPECT_EQ(Fleet(nodes, {}).rails().front().name, is_hardware ? "eth1" : "eth0");
  }
  EXPECT_EQ(Fleet(nodes, {.adapters = true}).rails()[0].ports[0].value_or(Port()).address,
            nodes[0].interfaces[0].address);
}

}  // namespace
}  // namespace rackgauge::mesh
