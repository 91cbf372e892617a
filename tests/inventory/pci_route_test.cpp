#include <gmock/gmock.h>

#include "inventory/acs.h"
#include "support/scratch_folder.h"

namespace rackgauge::inventory {
namespace {

// A configuration space whose extended capabilities are AER and then ACS, with this control word.
std::string config_with_acs(uint8_t control) {
  std::string config(4096, '\0');
  config.replace(0x100, 4, std::string("\x01\x00\x81\x14", 4));
  config.replace(0x148, 6, std::string("\x0d\x00\x01\x00\x1f\x00", 6));
  config[0x14e] = static_cast<char>(control);
  return config;
}

class PciTree : public testing::Test {
 protected:
  Entry add(const std::string& path, int node = 0) const {
    const std::filesystem::path folder =
        sysfs.write("devices/" + path + "/numa_node", std::to_string(node)).parent_path();
    return {folder.filename(), folder.string() + '/'};
  }

  std::string distance_to(const Entry& other) const {
    const std::optional<PciRoute> there = pci_route(gpu, other);
    if (!there) return "none";
    EXPECT_EQ(there->distance, pci_route(other, gpu)->distance);
    return std::string(name_of(kPciDistances, there->distance));
  }

  ScratchFolder sysfs;
  const std::string upstream = "pci0000:10/0000:10:01.0/0000:11:00.0";
  const Entry gpu = add(upstream + "/0000:12:00.0/0000:13:00.0");
  const Entry beside = add(upstream + "/0000:12:01.0/0000:14:00.0");
  const Entry one_switch_down = add(upstream + "/0000:12:02.0/0000:15:00.0/0000:16:00.0/0000:17:00.0");
  const Entry other_root_port = add("pci0000:10/0000:10:02.0/0000:20:00.0");
  const Entry other_host_bridge = add("pci0000:30/0000:30:01.0/0000:31:00.0");
  const Entry other_socket = add("pci0000:80/0000:80:01.0/0000:81:00.0", 1);
};

TEST_F(PciTree, HasNvidiaSmisDistances) {
  EXPECT_EQ(distance_to(beside), "PIX");
  EXPECT_EQ(distance_to(one_switch_down), "PXB");
  EXPECT_EQ(distance_to(other_root_port), "PHB");
  EXPECT_EQ(distance_to(other_host_bridge), "NODE");
  EXPECT_EQ(distance_to(other_socket), "SYS");
  EXPECT_EQ(distance_to(add("virtual/infiniband/rxe0")), "none");
  EXPECT_EQ(distance_to(pci_function({.sysfs = sysfs.path()}, "0000:99:00.0")), "none");
}

TEST_F(PciTree, GivesTheFirstOfTheNearestDevices) {
  const Entry second_function = add(upstream + "/0000:12:01.0/0000:14:00.1");
  EXPECT_EQ(nearest_device(gpu, {other_socket, one_switch_down, beside, second_function})->device.name, beside.name);
  EXPECT_EQ(nearest_device(gpu, {other_socket, other_host_bridge})->device.name, other_host_bridge.name);
  EXPECT_FALSE(nearest_device(gpu, {add("virtual/infiniband/rxe0")}));
}

TEST_F(PciTree, CountsAcsOnlyOnThePortsBetweenTheTwo) {
  const auto set = [&](const std::string& port, const std::string& config) {
    sysfs.write("devices/" + port + "/config", config);
  };
  set("pci0000:10/0000:10:01.0", config_with_acs(0x1d));
  set(upstream + "/0000:12:02.0", config_with_acs(0x1d));
  set(upstream + "/0000:12:00.0", config_with_acs(0));
  set(upstream + "/0000:12:01.0", config_with_acs(0x1d).substr(0, 64));
  const PciRoute route = *pci_route(gpu, beside);
  EXPECT_THAT(read_acs(route).redirecting_ports, testing::IsEmpty());
  EXPECT_FALSE(read_acs(route).is_complete);
  set(upstream + "/0000:12:01.0", config_with_acs(0x1d));
  EXPECT_THAT(read_acs(route).redirecting_ports, testing::ElementsAre("0000:12:01.0"));
  EXPECT_TRUE(read_acs(route).is_complete);
  EXPECT_THAT(read_acs(*pci_route(gpu, other_root_port)).redirecting_ports, testing::IsEmpty());
}

TEST(Acs, OnlyTheTwoRedirectBitsCount) {
  for (unsigned bit = 0; bit < 7; ++bit)
    EXPECT_EQ(acs_redirects(config_with_acs(1 << bit)), bit == 2 || bit == 3) << bit;
  EXPECT_EQ(acs_redirects(std::string(256, '\0')), false);
  EXPECT_EQ(acs_redirects(std::string(4096, '\xff')), false);
  std::string looping = config_with_acs(0x1d);
  looping.replace(0x102, 2, "\x01\x10");
  EXPECT_EQ(acs_redirects(looping), false);
}

}  // namespace
}  // namespace rackgauge::inventory
