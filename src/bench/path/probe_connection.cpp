#include "bench/path/probe_connection.h"

#include "base/socket.h"
#include "bench/path/end_port.h"
#include "bench/remote/greeting.h"

namespace rackgauge {
namespace {

// If one is lost by chance, the others make TCP resend it at once.
constexpr unsigned kProbeCopies = 3;

Fd connect_for_probes(const Plan& plan, Nanos timeout) {
  const Deadline deadline = Deadline::after(timeout);
  const bool names_interface = plan.workload.transport->capabilities.devices == DeviceKind::kInterface;
  Fd socket = connect_to(Address::resolve(plan.peer.host, plan.peer.port.value_or(kDefaultPort), deadline), deadline,
                         {.interface = names_interface ? plan.device : ""});
  // Closing then resets the connection, which ends it at the server even behind a packet that cannot pass.
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  open_receive_window(socket);
  return socket;
}

}  // namespace

ProbeConnection::ProbeConnection(const Plan& plan, Nanos timeout)
    : plan_(plan), channel_(connect_for_probes(plan, timeout), timeout) {
  greet_server(channel_, plan.peer.token);
}

bool ProbeConnection::passes(RunEnd from, uint64_t payload_bytes, Nanos patience) {
  const Deadline deadline = Deadline::after(patience);
  const control::Probe probe{.number = ++probes_, .reply_bytes = from == RunEnd::kServer ? payload_bytes : 0};
  for (unsigned copy = 0; copy < kProbeCopies; ++copy) {
    send_as_segment(channel_.socket(), probe, from == RunEnd::kClient ? payload_bytes : 0,
                    Deadline::after(channel_.timeout()));
  }
  // Silence is an answer here, and no failure.
  const Nanos timeout = channel_.timeout();
  channel_.set_timeout(patience + timeout);
  std::optional<control::Message> message;
  while ((message = channel_.listen(deadline))) {
    const auto reply = control::Channel::as<control::Probe>(std::move(*message));
    server_mss_bytes_ = reply.mss_bytes;
    if (reply.number == probe.number) break;
  }
  channel_.set_timeout(timeout);
  return message.has_value();
}

void ProbeConnection::await_small_probe() {
  const Nanos start = monotonic_ns();
  if (!passes(RunEnd::kClient, 0, channel_.timeout())) {
    throw Error("no answer for " + format_time(channel_.timeout()),
                "the other end may be frozen or unreachable; if it is only slow, raise " + flag("--timeout"),
                ErrorCode::kTimeout);
  }
  round_trip_ = std::min(round_trip_, monotonic_ns() - start);
}

uint64_t ProbeConnection::mss_bytes(RunEnd from) {
  await_small_probe();
  return from == RunEnd::kClient ? segment_limits(channel_.socket()).mss_bytes : server_mss_bytes_;
}

BothEnds<EndPort> ProbeConnection::ports(const LinkPath& path, const SystemFiles& files) {
  const Transport& transport = *plan_.workload.transport;
  channel_.send(control::GetPort{std::string(transport.name), path.fact_text("peer_device"),
                                 plan_.workload.tuning.number("peer-ib-port").value_or(0)});
  const auto theirs = channel_.expect<control::PortReply>();
  return {find_end_port(transport, files, channel_.socket(), path.fact_text("device"),
                        path.fact_number("port").value_or(0)),
          {theirs.device, theirs.bits_per_s > 0U ? theirs.bits_per_s : std::nullopt}};
}

}  // namespace rackgauge
