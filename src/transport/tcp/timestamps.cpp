#include "transport/tcp/timestamps.h"

#include <linux/errqueue.h>
#include <linux/net_tstamp.h>

#include <cerrno>
#include <cstring>

namespace rackgauge::tcp {
namespace {

// With fewer windows between them, the next stamped operation could begin before the open one is finished.
constexpr uint64_t kLeastStampEvery = 7;
constexpr uint64_t kMostStampEvery = 1000;

struct ControlBuffer {
  alignas(cmsghdr) std::array<std::byte, 256> bytes;
};

template <typename Value>
std::optional<Value> control_value(msghdr& message, int level, int type) {
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr; header = CMSG_NXTHDR(&message, header)) {
    if (header->cmsg_level != level || header->cmsg_type != type) continue;
    Value value;
    std::memcpy(&value, CMSG_DATA(header), sizeof value);
    return value;
  }
  return std::nullopt;
}

uint64_t bytes_sent_by(Role role, Op op, uint64_t size) {
  const auto [request, reply] = stream::framing_of(op, size);
  return (role == Role::kInitiator ? request : reply).bytes_per_op;
}

// 0 if the message has none.
Nanos software_stamp(msghdr& message) {
  const timespec time = control_value<timespec>(message, SOL_SOCKET, SCM_TIMESTAMPING).value_or(timespec());
  return time.tv_sec * kSecond + time.tv_nsec;
}

bool set_timestamping(int socket, bool reports) {
  const int flags = SOF_TIMESTAMPING_RX_SOFTWARE | SOF_TIMESTAMPING_OPT_ID | SOF_TIMESTAMPING_OPT_TSONLY |
                    (reports ? SOF_TIMESTAMPING_SOFTWARE : 0);
  return setsockopt(socket, SOL_SOCKET, SO_TIMESTAMPING, &flags, sizeof flags) == 0;
}

}  // namespace

bool enable_timestamps(int socket) { return set_timestamping(socket, false); }

// Reporting a stamp costs every read about 1% of a round trip, even one that has no room for it.
void Timestamper::set_reporting(bool reports) {
  if (std::exchange(reports_, reports) != reports) set_timestamping(socket_, reports);
}

Timestamper::Timestamper(int socket, Role role, const LinkSpec& spec, const StepParams& step)
    : socket_(socket),
      role_(role),
      in_bytes_(bytes_sent_by(role == Role::kInitiator ? Role::kResponder : Role::kInitiator, spec.op, step.size)),
      out_bytes_(bytes_sent_by(role, spec.op, step.size)),
      depth_(spec.depth),
      spacing_(std::clamp<uint64_t>(step.stamp_every, kLeastStampEvery, kMostStampEvery) * depth_),
      sample_(step.most_stamped),
      in_end_(in_bytes_),
      out_end_(out_bytes_),
      kept_(sample_.places()) {
  collect();
}

ssize_t Timestamper::read(std::span<std::byte> bytes) {
  // No more than the depth of messages can be waiting. So halfway to the next stamped operation, the open one is over.
  if (read_ >= in_end_ + spacing_ / 2 * in_bytes_) finish_operation();
  const bool is_near = read_ < in_end_ && read_ + depth_ * in_bytes_ >= in_end_;
  set_reporting(is_near);
  const ssize_t received = is_near ? read_stamped(bytes) : recv(socket_, bytes.data(), bytes.size(), 0);
  if (received > 0) {
    read_ += received;
  } else if (received < 0 && errno == EAGAIN && std::exchange(expects_stamp_, false)) {
    // The worker has nothing else to do.
    collect();
    errno = EAGAIN;
  }
  return received;
}

ssize_t Timestamper::read_stamped(std::span<std::byte> bytes) {
  iovec part{bytes.data(), std::min<uint64_t>(bytes.size(), in_end_ - read_)};
  ControlBuffer control;
  msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  const ssize_t received = recvmsg(socket_, &message, 0);
  if (received > 0 && read_ + received == in_end_) {
    moments_.read = unix_ns();
    moments_.arrived = software_stamp(message);
  }
  return received;
}

ssize_t Timestamper::write(std::span<const std::byte> bytes) {
  const bool reaches_it = written_ < out_end_ && written_ + bytes.size() > out_end_ - out_bytes_;
  const ssize_t sent = reaches_it ? write_stamped(bytes) : send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  written_ += std::max<ssize_t>(sent, 0);
  return sent;
}

// The kernel stamps the last byte that a call has taken. If that is not all, the next call's stamp replaces it.
ssize_t Timestamper::write_stamped(std::span<const std::byte> bytes) {
  if (moments_.written == 0) {
    moments_.written_monotonic = monotonic_ns();
    moments_.written = unix_ns();
  }
  iovec part{const_cast<std::byte*>(bytes.data()), std::min<uint64_t>(bytes.size(), out_end_ - written_)};
  ControlBuffer control{};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_SPACE(sizeof(int))};
  cmsghdr* const header = CMSG_FIRSTHDR(&message);
  *header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SO_TIMESTAMPING};
  const int wanted = SOF_TIMESTAMPING_TX_SOFTWARE;
  std::memcpy(CMSG_DATA(header), &wanted, sizeof wanted);
  expects_stamp_ = true;
  ++moments_.writes;
  return sendmsg(socket_, &message, MSG_NOSIGNAL);
}

// A resent segment is stamped again with the same key. The first stamp stands, so the resending counts as wire.
void Timestamper::collect() {
  set_reporting(true);
  while (true) {
    ControlBuffer control;
    msghdr message{.msg_control = &control, .msg_controllen = sizeof control};
    if (recvmsg(socket_, &message, MSG_ERRQUEUE) < 0) return;
    std::optional<sock_extended_err> about = control_value<sock_extended_err>(message, SOL_IP, IP_RECVERR);
    if (!about) about = control_value<sock_extended_err>(message, SOL_IPV6, IPV6_RECVERR);
    if (!about || (last_key_ && static_cast<int32_t>(about->ee_data - *last_key_) <= 0)) continue;
    last_key_ = about->ee_data;
    moments_.sent = software_stamp(message);
  }
}

void Timestamper::finish_operation() {
  if (moments_.sent < moments_.written || moments_.writes > 1) collect();
  const auto [written, sent, arrived, read, start, writes] = std::exchange(moments_, {});
  std::optional<OpStamps>& place = kept_[sample_.place()];
  place.reset();
  // A stamp may be missing, or somebody may have set the clock.
  if (role_ == Role::kInitiator && written > 0 && written <= sent && sent <= arrived && arrived <= read)
    place = {open_op(), start, sent - written, arrived - sent, read - arrived};
  if (role_ == Role::kResponder && arrived > 0 && arrived <= written && written <= sent)
    place = {.op = open_op(), .stack = sent - written, .wait = written - arrived};
  sample_.next_group();
  in_end_ = (open_op() + 1) * in_bytes_;
  out_end_ = (open_op() + 1) * out_bytes_;
  last_key_.reset();
}

std::vector<OpStamps> Timestamper::take() {
  if (read_ >= in_end_ && written_ >= out_end_) finish_operation();
  std::vector<OpStamps> stamps;
  sample_.for_each_place([&](size_t place) {
    if (const std::optional<OpStamps>& kept = kept_[place]) stamps.push_back(*kept);
  });
  return stamps;
}

}  // namespace rackgauge::tcp
