#include "transport/verbs/port_choice.h"

#include "support/errors.h"
#include "support/scratch_folder.h"

namespace rackgauge::verbs {
namespace {

using Candidates = std::vector<Candidate>;
using Devices = std::pair<std::string, std::string>;

Candidate infiniband_port(std::string device, uint64_t gigabits) {
  return {{std::move(device), 1, false, gigabits * 1'000'000'000}, true};
}

Candidate ethernet_port(std::string device, uint64_t gigabits, const std::string& subnet, bool control = false) {
  Candidate port = infiniband_port(std::move(device), gigabits);
  port.offer.ethernet = true;
  if (!subnet.empty()) port.offer.subnets.push_back(subnet);
  port.offer.carries_control = control;
  return port;
}

// The client's and the server's, which must not depend on who initiates.
Devices agreed(const Candidates& client, const Candidates& server, const PortWishes& wishes = {}) {
  const PortOffers ours = PortOffers::parse(shortlist(client, wishes).to_string());
  const PortOffers theirs = PortOffers::parse(shortlist(server, wishes).to_string());
  Devices devices(choose_port(ours, theirs, true).device, choose_port(theirs, ours, false).device);
  EXPECT_EQ(devices, Devices(choose_port(ours, theirs, false).device, choose_port(theirs, ours, true).device));
  return devices;
}

TEST(PortChoice, TakesTheFabricAndNotTheManagementNetwork) {
  const Candidates host = {ethernet_port("mgmt", 25, "m", true), infiniband_port("ib0", 400),
                           infiniband_port("ib1", 400)};
  EXPECT_EQ(agreed(host, host), Devices("ib0", "ib0"));
  EXPECT_EQ(agreed(host, host, {.preferred_device = "ib1"}), Devices("ib1", "ib1"));
  EXPECT_EQ(agreed(host, host, {.preferred_device = "ib1", .first = true}), Devices("mgmt", "mgmt"));
}

TEST(PortChoice, TheControlAddressOnlyBreaksTies) {
  const Candidates host = {ethernet_port("a", 100, "x"), ethernet_port("b", 100, "y", true)};
  EXPECT_EQ(agreed(host, host), Devices("b", "b"));
}

TEST(PortChoice, TheTwoEndsCanReachEachOther) {
  const Candidate management = ethernet_port("mgmt", 25, "m", true);
  EXPECT_EQ(agreed({infiniband_port("ib0", 400), management}, {ethernet_port("roce", 400, "x"), management}),
            Devices("mgmt", "mgmt"));
  EXPECT_EQ(agreed({ethernet_port("roce", 400, "x"), management}, {management}), Devices("mgmt", "mgmt"));
  // The rails have other names at the other end.
  EXPECT_THAT(agreed({ethernet_port("a", 400, "x"), ethernet_port("b", 400, "y")},
                     {ethernet_port("a", 400, "y"), ethernet_port("b", 400, "x")}),
              testing::AnyOf(Devices("a", "b"), Devices("b", "a")));
  const Candidates half_set_up = {ethernet_port("bare", 400, ""), management};
  EXPECT_EQ(agreed(half_set_up, half_set_up), Devices("mgmt", "mgmt"));
}

TEST(PortChoice, PassesOverWhatIsDownOrUnsupportedAndSaysSo) {
  Candidates host = {infiniband_port("efa", 400), infiniband_port("down", 400), infiniband_port("slow", 10),
                     infiniband_port("fast", 100)};
  host[0].obstacle = Error("unsupported");
  host[1].is_active = false;
  EXPECT_EQ(agreed(host, host), Devices("fast", "fast"));
  EXPECT_EQ(agreed(host, host, {.first = true}), Devices("slow", "slow"));
  EXPECT_EQ(describe_others(host, host[3].offer), "efa:1 (unusable), down:1 (not active), slow:1 (10.0 Gbit/s)");
}

TEST(PortChoice, TheNearestActivePortToTheGpuComesFirst) {
  using enum inventory::PciDistance;
  Candidates host = {infiniband_port("virtual", 400), infiniband_port("far", 400), infiniband_port("near", 200),
                     infiniband_port("nearest", 400)};
  host[1].gpu_distance = kNumaNode;
  host[2].gpu_distance = kSwitches;
  host[3].gpu_distance = kOneSwitch;
  host[3].is_active = false;
  EXPECT_EQ(agreed(host, host, {.preferred_device = "far"}), Devices("near", "near"));
  EXPECT_EQ(agreed(host, host, {.first = true}), Devices("near", "near"));
}

TEST(PortChoice, ReadsAPortFromSysfs) {
  const ScratchFolder adapter;
  adapter.write("ports/2/state", "4: ACTIVE\n");
  adapter.write("ports/2/rate", "2.5 Gb/sec (1X SDR)\n");
  adapter.write("ports/2/link_layer", "Ethernet\n");
  adapter.write("ports/2/gids/0", "fe80:0000:0000:0000:0000:00ff:fe00:0001\n");
  adapter.write("ports/2/gids/1", "0000:0000:0000:0000:0000:0000:0000:0000\n");
  adapter.write("ports/2/gids/2", "0000:0000:0000:0000:0000:ffff:c000:0207\n");
  adapter.write("ports/2/gids/3", "0000:0000:0000:0000:0000:ffff:c000:0207\n");
  adapter.write("ports/2/gids/4", "2001:0db8:0000:0001:0000:0000:0000:0007\n");
  const auto read = [&](const char* control) {
    return read_candidates({"mlx5_0", adapter.path().string() + '/'},
                           Address::resolve(control, 0, Deadline::after(0)).front())
        .at(0);
  };
  const Candidate port = read("192.0.2.7");
  EXPECT_TRUE(port.is_active && port.offer.ethernet && port.offer.carries_control);
  EXPECT_EQ(port.offer.number, 2);
  EXPECT_EQ(port.offer.bits_per_s, 2'500'000'000);
  EXPECT_THAT(port.offer.subnets, ElementsAre("::ffff:192.0.2.0", "2001:db8:0:1::"));
  EXPECT_FALSE(read("192.0.2.8").offer.carries_control);
}

}  // namespace
}  // namespace rackgauge::verbs
