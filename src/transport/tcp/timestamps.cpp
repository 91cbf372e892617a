#include "transport/tcp/timestamps.h"

#include <linux/errqueue.h>
#include <linux/net_tstamp.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <cerrno>

#include "base/control_message.h"

namespace rackgauge::tcp {
namespace {

// The stamps wait in the receive buffer's memory, so a worker that is never idle fetches them after this many.
constexpr uint32_t kMostUncollected = 8;

struct ControlBuffer {
  alignas(cmsghdr) std::array<std::byte, 256> bytes;
};

uint64_t bytes_sent_by(Role role, Op op, uint64_t size) {
  const auto [request, reply] = stream::framing_of(op, size);
  return (role == Role::kInitiator ? request : reply).bytes_per_op;
}

// 0 if the message has none.
Nanos software_stamp(msghdr& message) {
  const timespec time = control_value<timespec>(message, SOL_SOCKET, SCM_TIMESTAMPING).value_or(timespec());
  return time.tv_sec * kSecond + time.tv_nsec;
}

constexpr int kStampsArrivals = SOF_TIMESTAMPING_RX_SOFTWARE | SOF_TIMESTAMPING_OPT_TSONLY;
constexpr int kStampsWithKeys = kStampsArrivals | SOF_TIMESTAMPING_OPT_ID;

bool set_timestamping(int socket, int flags) {
  return setsockopt(socket, SOL_SOCKET, SO_TIMESTAMPING, &flags, sizeof flags) == 0;
}

int unacknowledged_bytes(int socket) {
  int bytes = 0;
  ioctl(socket, SIOCOUTQ, &bytes);
  return bytes;
}

}  // namespace

// A send's stamp has the offset of its last byte as its key. The kernel counts from the first byte that was
// unacknowledged when keys were turned on.
std::unique_ptr<Timestamper> Timestamper::make(int socket, Role role, const LinkSpec& spec, const StepParams& step) {
  if (step.stamp_every == 0 || spec.options.has("no-timestamps")) return nullptr;
  // Nothing is being written, so the count can only fall.
  while (true) {
    const int unacknowledged = unacknowledged_bytes(socket);
    if (!set_timestamping(socket, kStampsArrivals) || !set_timestamping(socket, kStampsWithKeys)) return nullptr;
    if (unacknowledged_bytes(socket) == unacknowledged)
      return std::make_unique<Timestamper>(socket, role, spec, step, unacknowledged);
  }
}

Timestamper::Timestamper(int socket, Role role, const LinkSpec& spec, const StepParams& step, uint32_t first_key)
    : socket_(socket),
      role_(role),
      depth_(spec.depth),
      first_key_(first_key),
      to_read_{EvenSample(step.most_stamped), step.stamp_every,
               bytes_sent_by(role == Role::kInitiator ? Role::kResponder : Role::kInitiator, spec.op, step.size)},
      to_write_{EvenSample(step.most_stamped), step.stamp_every, bytes_sent_by(role, spec.op, step.size)},
      to_leave_(to_write_),
      kept_(to_read_.sample.places()) {
  collect();
}

// Reporting a stamp costs every read about 1% of a round trip, even one that has no room for it.
void Timestamper::set_reporting(bool reports) {
  if (std::exchange(reports_, reports) != reports)
    set_timestamping(socket_, kStampsWithKeys | (reports ? SOF_TIMESTAMPING_SOFTWARE : 0));
}

Timestamper::Moments& Timestamper::moments_at(const Cursor& cursor) {
  Moments& moments = kept_[cursor.sample.place()];
  if (moments.op != cursor.op()) moments = {cursor.op()};
  return moments;
}

ssize_t Timestamper::read(std::span<std::byte> bytes) {
  // No more than the depth of messages can be waiting.
  const bool is_near = read_ + depth_ * to_read_.message_bytes >= to_read_.end();
  set_reporting(is_near);
  const ssize_t received = is_near ? read_stamped(bytes) : recv(socket_, bytes.data(), bytes.size(), 0);
  if (received > 0) {
    read_ += received;
  } else if (received < 0 && errno == EAGAIN && uncollected_ > 0) {
    // The worker has nothing else to do.
    collect();
    errno = EAGAIN;
  }
  return received;
}

ssize_t Timestamper::read_stamped(std::span<std::byte> bytes) {
  iovec part{bytes.data(), std::min<uint64_t>(bytes.size(), to_read_.end() - read_)};
  ControlBuffer control;
  msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  const ssize_t received = recvmsg(socket_, &message, 0);
  if (received > 0 && read_ + received == to_read_.end()) {
    Moments& moments = moments_at(to_read_);
    moments.read = unix_ns();
    moments.arrived = software_stamp(message);
    to_read_.sample.next_group();
  }
  return received;
}

ssize_t Timestamper::write(std::span<const std::byte> bytes) {
  const bool reaches_it = written_ + bytes.size() + to_write_.message_bytes > to_write_.end();
  const ssize_t sent = reaches_it ? write_stamped(bytes) : send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  written_ += std::max<ssize_t>(sent, 0);
  if (written_ == to_write_.end()) to_write_.sample.next_group();
  if (sent > 0 && uncollected_ >= kMostUncollected) collect();
  return sent;
}

// The kernel stamps the last byte that a call has taken, which may be short of the message's end.
ssize_t Timestamper::write_stamped(std::span<const std::byte> bytes) {
  if (Moments& moments = moments_at(to_write_); moments.written == 0) {
    moments.written_monotonic = monotonic_ns();
    moments.written = unix_ns();
  }
  iovec part{const_cast<std::byte*>(bytes.data()), std::min<uint64_t>(bytes.size(), to_write_.end() - written_)};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  ControlSpace<int> control;
  set_control_value<int>(message, control, SOL_SOCKET, SO_TIMESTAMPING, SOF_TIMESTAMPING_TX_SOFTWARE);
  ++uncollected_;
  return sendmsg(socket_, &message, MSG_NOSIGNAL);
}

// Messages that share a segment get one stamp. A resent segment is stamped again, but the first stamp stands, so the
// resending counts as wire.
void Timestamper::collect() {
  set_reporting(true);
  uncollected_ = 0;
  while (true) {
    ControlBuffer control;
    msghdr message{.msg_control = &control, .msg_controllen = sizeof control};
    if (recvmsg(socket_, &message, MSG_ERRQUEUE) < 0) return;
    std::optional<sock_extended_err> about = control_value<sock_extended_err>(message, SOL_IP, IP_RECVERR);
    if (!about) about = control_value<sock_extended_err>(message, SOL_IPV6, IPV6_RECVERR);
    if (!about) continue;
    const uint32_t written_since = first_key_ + static_cast<uint32_t>(written_) - (about->ee_data + 1);
    for (; to_leave_.end() + written_since <= written_; to_leave_.sample.next_group()) {
      if (Moments& moments = kept_[to_leave_.sample.place()]; moments.op == to_leave_.op())
        moments.sent = software_stamp(message);
    }
  }
}

std::vector<OpStamps> Timestamper::take() {
  collect();
  std::vector<OpStamps> stamps;
  to_read_.sample.for_each_place([&](size_t place) {
    const auto [op, written, sent, arrived, read, start] = kept_[place];
    // A stamp may be missing, or somebody may have set the clock.
    if (role_ == Role::kInitiator && written > 0 && written <= sent && sent <= arrived && arrived <= read)
      stamps.push_back({op, start, sent - written, arrived - sent, read - arrived});
    if (role_ == Role::kResponder && arrived > 0 && arrived <= written && written <= sent)
      stamps.push_back({.op = op, .stack = sent - written, .wait = written - arrived});
  });
  return stamps;
}

}  // namespace rackgauge::tcp
