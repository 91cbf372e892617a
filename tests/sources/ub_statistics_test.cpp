#include "sources/ub_statistics.h"

#include <gtest/gtest.h>
#include <linux/genetlink.h>

#include <cstring>

#include "base/error.h"

namespace rackgauge::sources {
namespace {

using namespace std::string_literals;

constexpr UbStatistics kCounts = {1, 2, 3, 4, 5, 6};
const std::string kCountBytes(reinterpret_cast<const char*>(kCounts.data()), sizeof kCounts);

std::string status_reply(int32_t code) {
  return "\x24\0\0\0\2\0\0\0\1\0\0\0\0\0\0\0"s + std::string(reinterpret_cast<const char*>(&code), 4) +
         std::string(16, 0);
}

TEST(UbStatistics, TheRealKernelUnderstandsOurNetlink) {
  std::optional<NetlinkFamily> controller;
  try {
    controller = NetlinkFamily::find("nlctrl", generic_netlink());
  } catch (const Error&) {
    GTEST_SKIP() << "no generic netlink, as under qemu-user";
  }
  EXPECT_EQ(controller.value().id, GENL_ID_CTRL);
  EXPECT_FALSE(NetlinkFamily::find("no_such_family", generic_netlink()));
}

TEST(UbStatistics, NewerKernelsAreAskedWithAttributes) {
  const auto kernel = [](const std::string& request) {
    EXPECT_EQ(request.substr(16),
              "\1\1\0\0"
              "\x0a\0\5\0udma0\0\0\0"
              "\x08\0\x18\0\0\0\0\0"
              "\x08\0\x19\0\x08\0\0\0"s);
    return request.substr(0, 20) + "\x34\0\x1c\0"s + kCountBytes;
  };
  EXPECT_EQ(ask_ub_statistics("udma0", {.id = 40, .last_attribute = 30}, kernel), kCounts);
}

TEST(UbStatistics, OlderKernelsWriteIntoOurStruct) {
  const auto kernel = [](const std::string& request) {
    EXPECT_EQ(request.substr(20, 12), "\x08\0\2\0\x78\0\0\0\x0c\0\3\0"s);
    char* query = nullptr;
    std::memcpy(static_cast<void*>(&query), &request[32], sizeof query);
    EXPECT_STREQ(query, "udma0");
    EXPECT_EQ(query[64], 8);
    kCountBytes.copy(query + 72, kCountBytes.size());
    return status_reply(0);
  };
  EXPECT_EQ(ask_ub_statistics("udma0", {.id = 40, .last_attribute = 6}, kernel), kCounts);
}

TEST(UbStatistics, AStatusThatIsNoErrnoIsARefusalToo) {
  const auto kernel = [](const std::string&) { return status_reply(INT32_MIN); };
  EXPECT_THROW(ask_ub_statistics("udma0", {.id = 40, .last_attribute = 6}, kernel), Error);
}

TEST(UbStatistics, ARefusalIsNoZero) {
  const auto kernel = [](const std::string&) { return status_reply(-EOPNOTSUPP); };
  EXPECT_THROW(ask_ub_statistics("udma0", {.id = 40, .last_attribute = 6}, kernel), Error);
}

TEST(UbStatistics, OnlyTheCountersThatADeviceKeepsAreExported) {
  const auto kernel = [](const std::string& request) {
    if (request.find("bonding") != std::string::npos) return status_reply(-EINVAL);
    const bool over_ethernet = request.find("udma1") != std::string::npos;
    const UbStatistics counts = over_ethernet ? UbStatistics{7, 8, 700, 800, 0, 0} : UbStatistics{5, 6, 0, 0, 0, 0};
    return request.substr(0, 20) + "\x34\0\x1c\0"s +
           std::string(reinterpret_cast<const char*>(counts.data()), sizeof counts);
  };
  const std::vector<inventory::Entry> devices = {{"bonding_dev_0"}, {"udma0"}, {"udma1"}};
  ScrapeContext in{SystemFiles{}};
  read_ub_traffic(devices, {.id = 40, .last_attribute = 30}, kernel, in);
  const Sample sample = in.finish();
  EXPECT_EQ(sample.costs.errors, 0);
  EXPECT_EQ(sample.values.size(), 2 + 6);
  EXPECT_EQ(sample.find_value(R"(rackgauge_ub_receive_packets_total{device="udma0"})"), 6);
  EXPECT_EQ(sample.find_value(R"(rackgauge_ub_receive_bytes_total{device="udma0"})"), std::nullopt);
  EXPECT_EQ(sample.find_value(R"(rackgauge_ub_receive_bytes_total{device="udma1"})"), 800);
  EXPECT_EQ(sample.find_value(R"(rackgauge_ub_receive_errors_total{device="udma1"})"), 0);
}

}  // namespace
}  // namespace rackgauge::sources
