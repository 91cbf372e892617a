#include "bench/remote/control_client.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/socket.h"
#include "bench/control/auth.h"
#include "bench/control/step_reports.h"
#include "bench/limits.h"
#include "bench/plan_options.h"

namespace rackgauge {
namespace {

void check_challenge(const control::Challenge& challenge, bool have_token) {
  control::check_versions(control::kVersion, challenge.version);
  if (challenge.needs_token && !have_token) {
    throw Error("the server wants a token",
                fmt::format("give {} a copy of the server's token file", flag("--token-file")));
  }
  if (!challenge.needs_token && have_token) {
    throw Error("the server has no token, so it cannot prove who it is",
                fmt::format("start it with the same {0}, or leave out {0} here", flag("--token-file")));
  }
}

}  // namespace

ControlClient::ControlClient(Fd socket, Nanos timeout, std::string interface, std::string test)
    : timeout_(timeout),
      interface_(std::move(interface)),
      test_(std::move(test)),
      channel_(std::move(socket), timeout),
      server_(Address::remote_end_of(channel_.socket().get())) {}

HostInfo ControlClient::greet(const std::string& token) {
  const auto challenge = channel_.expect<control::Challenge>();
  check_challenge(challenge, !token.empty());
  const std::string nonce = random_hex();
  const control::Handshake handshake{token, challenge.nonce, nonce};
  channel_.send(control::Hello{.nonce = nonce, .proof = handshake.client_proof()});
  const auto welcome = channel_.expect<control::Welcome>();
  if (!secrets_equal(welcome.proof, handshake.server_proof())) {
    throw Error("the server does not know the token",
                "check the host, and give both ends the same " + flag("--token-file"));
  }
  run_ = welcome.run;
  run_key_ = handshake.run_key();
  return welcome.host;
}

Placement ControlClient::configure(const Plan& plan, const std::optional<CpuRequest>& cpus) {
  channel_.send(control::Configure{workload_options(plan), cpus, plan.device, test_});
  Placement placement = channel_.expect<control::Configured>().placement;
  if (placement.client.size() != (cpus ? plan.workload.client_workers() : 0) ||
      placement.server.size() != plan.workload.server_workers()) {
    throw Error("the server placed the wrong number of workers", "run the same release of rackgauge at both ends");
  }
  return placement;
}

std::string ControlClient::exchange(std::string_view blob) {
  channel_.send(control::Blob{std::string(blob)});
  return channel_.expect<control::Blob>().text;
}

Fd ControlClient::open_stream() {
  control::Channel stream(connect_to({&server_, 1}, Deadline::after(timeout_), interface_), timeout_);
  const auto challenge = stream.expect<control::Challenge>();
  stream.send(control::Join{.run = run_, .proof = control::join_proof(run_key_, challenge.nonce)});
  stream.expect<control::Status>();
  exchange({});
  return std::move(stream).release_socket();
}

void ControlClient::begin_step(const control::BeginStep& step) {
  channel_.send(step);
  do {
    status_ = channel_.expect<control::Status>();
  } while (status_.holding);
}

void ControlClient::watch(Deadline until, int wake_fd) {
  channel_.send(control::Ping{});
  ++unanswered_pings_;
  while (std::optional<control::Message> message = channel_.listen(until, wake_fd)) {
    if (unanswered_pings_-- == 0) throw control::Channel::out_of_turn();
    status_ = control::Channel::as<control::Status>(std::move(*message));
  }
}

// Silence goes on counting from the last answer: the server may have frozen before the window closed.
Remote::StepReport ControlClient::end_step() {
  channel_.send(control::EndStep{});
  for (; unanswered_pings_ > 0; --unanswered_pings_) {
    control::Channel::as<control::Status>(*channel_.listen(Deadline::after(kNever)));
  }
  const auto ended = channel_.expect<control::StepEnded>();
  if (ended.measurement_bytes == 0) return {ended.served_ops};
  return {ended.served_ops, control::decode_measurement(receive_blobs(ended.measurement_bytes))};
}

std::optional<ClockPair> ControlClient::compare_clocks(unsigned exchanges) {
  ClockPair best{.error = kNever};
  for (; exchanges > 0; --exchanges) {
    const Nanos sent = monotonic_ns();
    channel_.send(control::Time{});
    const Nanos theirs = std::min(channel_.expect<control::Time>().monotonic_ns, kNever / 2);
    const Nanos half = (monotonic_ns() - sent + 1) / 2;
    if (half < best.error) best = {theirs, sent + half, half};
  }
  return best;
}

EndStats ControlClient::stats(const Window& window) {
  channel_.send(control::GetStats{window});
  return control::decode_stats(receive_blobs(channel_.expect<control::StatsReply>().bytes));
}

std::string ControlClient::receive_blobs(uint64_t bytes) {
  if (bytes > limits::kMaxMeasurementBytes) throw Error("the server's measurement is too large", "use fewer threads");
  std::string text;
  while (text.size() < bytes) text += channel_.expect<control::Blob>().text;
  return text;
}

}  // namespace rackgauge
