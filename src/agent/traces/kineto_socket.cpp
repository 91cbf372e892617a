#include "agent/traces/kineto_socket.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "agent/limits.h"
#include "base/control_message.h"
#include "base/crypto.h"
#include "base/safe_text.h"

namespace rackgauge::agent {
namespace {

struct Header {
  uint64_t size;
  std::array<char, 32> type;
};

// In a "req", `first` is a mask of what the process can do, and `second` the number of pids that follow. In a "ctxt"
// they are its GPU and its pid.
struct Body {
  int32_t first;
  int32_t second;
  int64_t job;
};

constexpr int32_t kCanTrace = 2;
constexpr size_t kLongestDatagram = sizeof(Header) + sizeof(Body) + limits::kAncestors * sizeof(int32_t);
constexpr int kUnreadBytesOfIdleClients = 32 * kKiB;

}  // namespace

std::optional<KinetoMessage> KinetoMessage::parse(std::string_view datagram) {
  Header header{};
  Body body{};
  if (datagram.size() < sizeof header + sizeof body || datagram.size() > kLongestDatagram) return std::nullopt;
  datagram.remove_prefix(datagram.copy(reinterpret_cast<char*>(&header), sizeof header));
  if (header.size != datagram.size()) return std::nullopt;
  datagram.remove_prefix(datagram.copy(reinterpret_cast<char*>(&body), sizeof body));
  const std::string_view type(header.type.data(), strnlen(header.type.data(), header.type.size()));
  if (type == "ctxt" && datagram.empty()) return KinetoMessage{false, {.job = body.job, .lineage = {body.second}}};
  if (type != "req" || body.second < 1 || datagram.size() != body.second * sizeof(int32_t)) return std::nullopt;
  KinetoMessage message{
      true, {.job = body.job, .lineage = std::vector<int32_t>(body.second), .is_idle = (body.first & kCanTrace) != 0}};
  datagram.copy(reinterpret_cast<char*>(message.poll.lineage.data()), datagram.size());
  return message;
}

KinetoSocket::KinetoSocket(const Loop& loop, std::string folder, ProcessTable& processes, Log log)
    : folder_(std::move(folder)),
      processes_(processes),
      log_(std::move(log)),
      socket_(name_for("dynolog"), SOCK_DGRAM),
      watch_(loop, socket_.fd().get(), EV_READ | EV_PERSIST, [this] { receive(); }) {
  const int on = 1;
  setsockopt(socket_.fd().get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  watch_.start();
}

std::string KinetoSocket::name_for(std::string_view last_part) const {
  return folder_.empty() ? fmt::format("{}{}{}", '\0', last_part, '\0') : fmt::format("{}/{}", folder_, last_part);
}

// Kineto ends its process if an answer comes from an address that does not start as its own does.
bool KinetoSocket::can_be_answered(std::string_view name) {
  if (folder_.empty()) return name.starts_with('\0');
  const size_t slash = name.rfind('/');
  if (name.starts_with('\0') || slash == std::string_view::npos) return false;
  if (name.substr(0, slash) == folder_) return true;
  if (!std::exchange(has_warned_, true)) {
    log_(fmt::format("warning: a process with KINETO_IPC_SOCKET_DIR={} gets no answer; spell it exactly {}",
                     terminal_text(name.substr(0, slash)), folder_));
  }
  return false;
}

void KinetoSocket::receive() {
  std::array<char, kLongestDatagram + 1> bytes{};
  // With room for the credentials alone, the kernel closes any descriptors that come along.
  ControlSpace<ucred> control;
  UnixAddress sender;
  iovec piece{bytes.data(), bytes.size()};
  msghdr envelope{.msg_name = sender.get(),
                  .msg_namelen = sender.length,
                  .msg_iov = &piece,
                  .msg_iovlen = 1,
                  .msg_control = &control,
                  .msg_controllen = sizeof control};
  const ssize_t size = recvmsg(socket_.fd().get(), &envelope, MSG_CMSG_CLOEXEC);
  if (size < 0) return;
  const std::optional<ucred> credentials = control_value<ucred>(envelope, SOL_SOCKET, SCM_CREDENTIALS);
  if (!credentials) return;
  sender.length = envelope.msg_namelen;
  std::optional<KinetoMessage> message = KinetoMessage::parse({bytes.data(), static_cast<size_t>(size)});
  if (!message || sender.name().size() >= sizeof sender.address.sun_path || !can_be_answered(sender.name())) return;

  Poll& poll = message->poll;
  poll.address = sender.name();
  poll.pid = credentials->pid;
  poll.uid = credentials->uid;
  if (!message->is_poll) {
    // How many of the job's processes are on its GPU. No current Kineto asks, and we know only of this one.
    const int32_t count = 1;
    send_to(poll, "ctxt", {reinterpret_cast<const char*>(&count), sizeof count});
    return;
  }
  const std::string config = processes_.poll(poll, monotonic_ns());
  if (send_to(poll, "req", config) && !config.empty()) processes_.mark_delivered(poll.address);
}

bool KinetoSocket::send_to(const Poll& client, std::string_view type, std::string_view payload) const try {
  // The client chose its path, and could since have made it a link to a socket that is not its own.
  const Fd target(folder_.empty() ? -1 : open(client.address.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!folder_.empty() &&
      (fstat(target.get(), &status) != 0 || status.st_uid != client.uid || !S_ISSOCK(status.st_mode)))
    return false;
  const UnixAddress address(folder_.empty() ? client.address : fmt::format("/proc/self/fd/{}", target.get()));

  // Datagrams that clients leave unread fill the buffer of the socket that sent them. A spare socket then sends.
  int unread = 0;
  ioctl(socket_.fd().get(), SIOCOUTQ, &unread);
  std::optional<BoundSocket> spare;
  if (unread > kUnreadBytesOfIdleClients) spare.emplace(name_for(random_hex().substr(0, 7)), SOCK_DGRAM);

  Header header{.size = payload.size()};
  type.copy(header.type.data(), type.size());
  const std::string datagram = std::string(reinterpret_cast<const char*>(&header), sizeof header).append(payload);
  return sendto((spare ? *spare : socket_).fd().get(), datagram.data(), datagram.size(), MSG_NOSIGNAL, address.get(),
                address.length) >= 0;
} catch (const Error&) {
  return false;
}

}  // namespace rackgauge::agent
