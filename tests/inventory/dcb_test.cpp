#include "inventory/dcb.h"

#include <gtest/gtest.h>
#include <linux/dcbnl.h>

#include "inventory/netlink.h"

namespace rackgauge::inventory {
namespace {

std::string netlink_attribute(uint16_t type, std::string_view payload) {
  const rtattr header{static_cast<uint16_t>(RTA_LENGTH(payload.size())), type};
  std::string bytes = std::string(reinterpret_cast<const char*>(&header), sizeof header).append(payload);
  bytes.resize(RTA_ALIGN(bytes.size()));
  return bytes;
}

// In the order of the kernel's dcbnl_ieee_fill(): the interface's name, and a nest with ETS before PFC.
std::string dcb_reply(std::optional<uint8_t> enabled) {
  const ieee_pfc pfc{.pfc_cap = 8, .pfc_en = enabled.value_or(0)};
  std::string nest = netlink_attribute(DCB_ATTR_IEEE_ETS, std::string(sizeof(ieee_ets), '\x01'));
  if (enabled) nest += netlink_attribute(DCB_ATTR_IEEE_PFC, {reinterpret_cast<const char*>(&pfc), sizeof pfc});
  const std::string body = std::string(sizeof(dcbmsg), '\0') +
                           netlink_attribute(DCB_ATTR_IFNAME, std::string("eth0") + '\0') +
                           netlink_attribute(DCB_ATTR_IEEE, nest);
  const nlmsghdr header{static_cast<uint32_t>(NLMSG_LENGTH(body.size())), RTM_GETDCB};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + body;
}

TEST(Dcb, ReadsThePrioritiesWithPfc) {
  EXPECT_EQ(pfc_priorities_in(dcb_reply(0x08)), 0x08U);
  EXPECT_EQ(pfc_priorities_in(dcb_reply(0)), 0U);
  EXPECT_EQ(pfc_priorities_in(dcb_reply(std::nullopt)), std::nullopt);
}

TEST(Dcb, LoopbackHasNone) { EXPECT_EQ(pfc_priorities("lo"), std::nullopt); }

}  // namespace
}  // namespace rackgauge::inventory
