#include "sources/ub_statistics.h"

#include <linux/genetlink.h>
#include <sys/socket.h>

#include <map>
#include <memory>

#include "base/error.h"
#include "base/fd.h"

namespace rackgauge::sources {
namespace {

constexpr uint8_t kQueryStatistics = 1;
constexpr uint32_t kWholeDevice = 8;
constexpr int kHighestErrno = 4095;
// UMDK 25.12 passes the address of a struct. From 26.06 on, everything is an attribute.
enum Attribute : uint16_t { kLength = 2, kAddress = 3, kDevice = 5, kKey = 24, kKeyType = 25, kStatistics = 28 };

struct OldQuery {
  std::array<char, 64> device;
  uint32_t type;
  uint32_t key;
  UbStatistics answer;
};

using Attributes = std::map<uint16_t, std::string>;

template <typename Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <typename Value>
Value from_bytes(std::string_view bytes) {
  if (bytes.size() < sizeof(Value)) throw Error("the kernel's netlink reply is too short");
  Value value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

// Returns 0, or an errno value.
int call(uint16_t family, uint8_t command, uint16_t flags, Attributes& attributes, const NetlinkExchange& exchange) {
  std::string body = bytes_of(genlmsghdr{.cmd = command, .version = 1});
  for (const auto& [type, bytes] : attributes) {
    body += bytes_of(nlattr{static_cast<uint16_t>(NLA_HDRLEN + bytes.size()), type}) + bytes;
    body.resize(NLA_ALIGN(body.size()));
  }
  const nlmsghdr header{static_cast<uint32_t>(NLMSG_HDRLEN + body.size()), family,
                        static_cast<uint16_t>(NLM_F_REQUEST | flags), 1};
  const std::string reply = exchange(bytes_of(header) + body);
  attributes.clear();
  const bool is_status = from_bytes<nlmsghdr>(reply).nlmsg_type == NLMSG_ERROR;
  if (is_status) return -std::max(from_bytes<int>(reply.substr(NLMSG_HDRLEN)), -kHighestErrno);
  for (size_t at = NLMSG_HDRLEN + GENL_HDRLEN; at + NLA_HDRLEN <= reply.size();) {
    const auto attribute = from_bytes<nlattr>(std::string_view(reply).substr(at));
    if (attribute.nla_len < NLA_HDRLEN) break;
    attributes[attribute.nla_type] = reply.substr(at + NLA_HDRLEN, attribute.nla_len - NLA_HDRLEN);
    at += NLA_ALIGN(attribute.nla_len);
  }
  return 0;
}

}  // namespace

NetlinkExchange generic_netlink() {
  const auto link = std::make_shared<const Fd>(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_GENERIC));
  if (!link->valid()) throw errno_error("cannot open a netlink socket");
  return [link](const std::string& request) {
    constexpr size_t kLongestReply = 8192;
    std::string reply(kLongestReply, '\0');
    // The kernel has answered by the time that the request is sent.
    const ssize_t size = send(link->get(), request.data(), request.size(), 0) < 0
                             ? -1
                             : recv(link->get(), reply.data(), reply.size(), MSG_DONTWAIT);
    if (size < 0) throw errno_error("the kernel does not answer over netlink");
    reply.resize(size);
    return reply;
  };
}

std::optional<NetlinkFamily> NetlinkFamily::find(const std::string& name, const NetlinkExchange& exchange) {
  Attributes attributes = {{CTRL_ATTR_FAMILY_NAME, name + '\0'}};
  if (call(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 0, attributes, exchange) != 0) return std::nullopt;
  return NetlinkFamily{from_bytes<uint16_t>(attributes[CTRL_ATTR_FAMILY_ID]),
                       from_bytes<uint32_t>(attributes[CTRL_ATTR_MAXATTR])};
}

UbStatistics ask_ub_statistics(const std::string& device, const NetlinkFamily& ubcore,
                               const NetlinkExchange& exchange) {
  const bool is_old = ubcore.last_attribute < kStatistics;
  OldQuery query{.type = kWholeDevice};
  device.copy(query.device.data(), query.device.size() - 1);
  Attributes attributes =
      is_old ? Attributes{{kLength, bytes_of(uint32_t{sizeof query})},
                          {kAddress, bytes_of(reinterpret_cast<uint64_t>(&query))}}
             : Attributes{{kDevice, device + '\0'}, {kKey, bytes_of(uint32_t{0})}, {kKeyType, bytes_of(kWholeDevice)}};
  if (const int code = call(ubcore.id, kQueryStatistics, is_old ? NLM_F_ACK : 0, attributes, exchange); code != 0)
    throw Error("the kernel gives no statistics for " + device + ": " + errno_text(code));
  return is_old ? query.answer : from_bytes<UbStatistics>(attributes[kStatistics]);
}

}  // namespace rackgauge::sources
