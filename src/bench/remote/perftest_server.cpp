// An unmodified perftest server as the other end. It takes no part in one-sided operations, so any load can
// be offered to it. docs/reference/compatibility.md describes its handshake.
#include <fmt/format.h>

#include "base/socket.h"
#include "base/wait.h"
#include "bench/control/channel.h"
#include "bench/remote/remote.h"
#include "transport/registry.h"
#include "transport/verbs/peer_info.h"

namespace rackgauge {
namespace {

using verbs::PortInfo;
using verbs::QpInfo;

constexpr double kOldestVersion = 5.70;
constexpr uint32_t kCycleBytes = 4096;
constexpr uint32_t kCacheLineBytes = 64;
constexpr const char* kMatchHint =
    "see what the server printed. It needs the same operation, the same kind (bw or lat), one queue pair (-q) for each "
    "of the client's and a size at least as large; on InfiniBand, give -x to both ends or to neither";

template <typename Number>
std::string big_endian(Number number) {
  auto bytes = std::bit_cast<std::array<char, sizeof number>>(number);
  return {bytes.rbegin(), bytes.rend()};
}

// Fills `bytes`. With MSG_PEEK there must be only one: a socket that has some stays readable, so more cannot be
// awaited.
void receive(const Fd& socket, std::span<char> bytes, int flags, Nanos timeout) {
  const Deadline deadline = Deadline::after(timeout);
  while (!bytes.empty()) {
    if (!wait_readable(socket.get(), deadline) || deadline.expired())
      throw Error("no answer for " + format_time(timeout), kMatchHint, ErrorCode::kTimeout);
    const ssize_t received = recv(socket.get(), bytes.data(), bytes.size(), flags);
    if (received == 0 || (received < 0 && errno != EAGAIN)) throw Error("the server closed the connection", kMatchHint);
    if (received > 0) bytes = bytes.subspan(received);
  }
}

std::string format_keys(const QpInfo& info, bool with_gid) {
  const std::string start = fmt::format("{:04x}:{:04x}:{:06x}:{:06x}:{:08x}:{:016x}:", info.lid, info.reads, info.qpn,
                                        info.psn, info.rkey, info.address);
  return start + (with_gid ? fmt::format("{:02x}:00000000:", fmt::join(info.gid.s6_addr, ":")) : "00000000") + '\0';
}

QpInfo parse_keys(std::string_view text, bool with_gid, QpInfo info) {
  const std::vector<std::string_view> fields = split(text, ':');
  size_t next = 0;
  const auto read = [&](auto& value) {
    const std::string_view field = next < fields.size() ? fields[next++] : "";
    const auto number = parse_number<std::remove_reference_t<decltype(value)>>(field, 16);
    if (!number) throw Error("the server's keys are malformed", kMatchHint);
    value = *number;
  };
  read(info.lid);
  read(info.reads);
  read(info.qpn);
  read(info.psn);
  read(info.rkey);
  read(info.address);
  for (uint8_t& byte : std::span(info.gid.s6_addr).first(with_gid ? sizeof info.gid : 0)) read(byte);
  return info;
}

class PerftestServer final : public Remote {
 public:
  PerftestServer(Fd socket, PeerKind kind, Nanos timeout, double bandwidth_unit)
      : socket_(std::move(socket)), kind_(kind), timeout_(timeout), bandwidth_unit_(bandwidth_unit) {}

  HostInfo greet(const std::string& /*token*/) override {
    std::string version(control::kPerftestGreeting.size(), '\0');
    receive(socket_, version, 0, timeout_);
    double number = 0;
    std::from_chars(version.data(), version.data() + version.size(), number);
    if (!(number >= kOldestVersion)) {
      throw Error("the server is neither rackgauge nor a perftest of version 5.70 or later",
                  "check the host and the port");
    }
    trade(big_endian(kCycleBytes));
    trade(big_endian(kCacheLineBytes));
    return {.name = fmt::format("perftest {:.2f}", number)};
  }

  Placement configure(const Plan& plan, const std::optional<CpuRequest>& /*cpus*/) override {
    if (const std::string obstacle = beyond_perftest(plan.workload); !obstacle.empty()) {
      throw Error("the server is perftest's own, which cannot take part in " + obstacle,
                  "run rackgauge's command of this name there too");
    }
    return {};
  }

  // The server sends no table of GIDs, so we answer for it with our own.
  std::string exchange(std::string_view blob) override {
    if (QpInfo::is_in(blob)) return trade_queue(QpInfo::parse(blob)).to_string();
    if (!PortInfo::is_in(blob)) return {};
    PortInfo info = PortInfo::parse(blob);
    if (mtu_ == 0) {
      const char code = trade({static_cast<char>('0' + std::countr_zero(info.mtu / 128)), '\0'}).front();
      if (code < '1' || code > '5') throw Error("the server's MTU is malformed", kMatchHint);
      mtu_ = 128U << (code - '0');
      with_gid_ = info.ethernet || info.wants_gid;
    }
    info.mtu = mtu_;
    info.device = "not told";
    return info.to_string();
  }

  Fd open_stream(const SocketSettings& /*settings*/) override { throw Error("a perftest server has no streams"); }
  std::optional<Address> local_address() const override { return Address::local_end_of(socket_.get()); }

  // The keys go round again, and then serve as a barrier. A server with more queues gives new ones.
  void finish_setup() override {
    for (size_t index = 0; index <= queues_.size(); ++index) {
      const auto& [ours, theirs] = queues_[index % queues_.size()];
      if (trade_keys(ours).qpn != theirs) throw wrong_queue_count();
    }
  }

  void watch(Deadline until, int wake_fd) override {
    std::array<pollfd, 2> descriptors = {{{socket_.get(), POLLIN, 0}, {wake_fd, POLLIN, 0}}};
    wait_for_any(descriptors, until);
    if (descriptors[0].revents != 0) throw Error("the server closed the connection", "see what the server printed");
  }

  // A bandwidth server prints the figures that it is sent, under its own heading.
  void finish(const StepResult& last) override {
    const double unit = static_cast<double>(last.request.size) / bandwidth_unit_;
    try {
      if (kind_ == PeerKind::kPerftestBandwidth) {
        trade_keys(queues_.front().first);
        trade(big_endian(last.request.size));
        trade(big_endian(last.ops));
        trade(big_endian(last.peak_ops_per_s() * unit));
        trade(big_endian(last.ops_per_s * unit));
        trade(big_endian(last.ops_per_s / 1e6));
      }
      trade_keys(queues_.front().first);
      send_all(socket_, {"done", sizeof "done"}, Deadline::after(timeout_));
      // Closing with its own "done" unread would reset the connection under it.
      std::array<char, sizeof "done"> farewell{};
      receive(socket_, farewell, 0, std::min(timeout_, kSecond));
    } catch (const Error&) {
      // The results are complete.
    }
  }

 private:
  // The server reads each message with one call, and answers with one of the same length.
  std::string trade(std::string message) const {
    if (send_all(socket_, message, Deadline::after(timeout_)) != 0)
      throw Error("the server closed the connection", kMatchHint);
    receive(socket_, message, 0, timeout_);
    return message;
  }

  QpInfo trade_keys(const QpInfo& ours) const {
    return parse_keys(trade(format_keys(ours, with_gid_)), with_gid_, ours);
  }

  QpInfo trade_queue(const QpInfo& ours) {
    if (kind_ == PeerKind::kPerftestLatency && queues_.empty()) trade_keys(ours);
    const QpInfo theirs = trade_keys(ours);
    if (!queues_.empty() && theirs.qpn == queues_.front().second) throw wrong_queue_count();
    queues_.emplace_back(ours, theirs.qpn);
    return theirs;
  }

  static Error wrong_queue_count() {
    return Error("the server has a different number of queue pairs",
                 "start the server with -q set to the client's threads times its queues");
  }

  Fd socket_;
  PeerKind kind_;
  Nanos timeout_;
  double bandwidth_unit_;
  uint32_t mtu_ = 0;
  bool with_gid_ = false;
  std::vector<std::pair<QpInfo, uint32_t>> queues_;  // Each of ours, and the number of the server's.
};

}  // namespace

bool answers_as_perftest(const Fd& socket, Nanos timeout) {
  send_all(socket, control::kPerftestGreeting, Deadline::after(timeout));
  // perftest starts with a digit.
  char first = 0;
  receive(socket, {&first, 1}, MSG_PEEK, timeout);
  return first != control::kMagic.front();
}

std::unique_ptr<Remote> make_perftest_server(Fd socket, PeerKind kind, Nanos timeout, double bandwidth_unit) {
  return std::make_unique<PerftestServer>(std::move(socket), kind, timeout, bandwidth_unit);
}

std::string beyond_perftest(const Workload& workload) {
  if (!workload.transport->capabilities.meets_perftest)
    return fmt::format("{} {}", flag("--transport"), workload.transport->name);
  if (workload.completion_source() != CompletionSource::kPeerAdapter)
    return "sends, echoes, write latency or " + flag("--immediate");
  if (workload.bidirectional) return flag("--bidirectional");
  if (workload.reverse) return flag("--reverse");
  if (workload.verify) return flag("--verify");
  for (const auto& [name, value] : workload.tuning.values()) {
    if (name == "rdma-cm" || find_transport_option(name)->scope == Scope::kPeerEnd) return flag("--" + name);
  }
  return {};
}

}  // namespace rackgauge
