#include "inventory/dcb.h"

#include <linux/dcbnl.h>
#include <net/if.h>

#include "inventory/netlink.h"

namespace rackgauge::inventory {

std::optional<unsigned> pfc_priorities_in(std::string_view reply) {
  for (const std::string_view message : kMessagesOf(reply, RTM_GETDCB)) {
    // The kernel nests these without NLA_F_NESTED.
    for (const std::string_view ieee : kAttributesOf(bytes_after(message, sizeof(dcbmsg)), DCB_ATTR_IEEE)) {
      for (const std::string_view bytes : kAttributesOf(ieee, DCB_ATTR_IEEE_PFC)) {
        if (const std::optional<ieee_pfc> pfc = read_struct<ieee_pfc>(bytes)) return pfc->pfc_en;
      }
    }
  }
  return std::nullopt;
}

std::optional<unsigned> pfc_priorities(const std::string& interface) {
  struct {
    dcbmsg message{.dcb_family = AF_UNSPEC, .cmd = DCB_CMD_IEEE_GET};
    rtattr name_header{RTA_LENGTH(IFNAMSIZ), DCB_ATTR_IFNAME};
    std::array<char, IFNAMSIZ> name{};
  } body;
  interface.copy(body.name.data(), IFNAMSIZ - 1);
  const Fd netlink(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE));
  return pfc_priorities_in(ask(netlink, netlink_request(RTM_GETDCB, 0, body)));
}

}  // namespace rackgauge::inventory
