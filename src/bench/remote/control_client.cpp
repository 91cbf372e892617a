#include "base/socket.h"
#include "bench/control/auth.h"
#include "bench/control/channel.h"
#include "bench/control/local_proof.h"
#include "bench/limits.h"
#include "bench/plan_options.h"
#include "bench/remote/greeting.h"
#include "bench/remote/remote.h"

namespace rackgauge {
namespace {

// Packets with this much pass any IP path, so the ends can still talk when the data meets an MTU black hole.
constexpr int kControlMssBytes = 512;

// The client's side of the control protocol.
class ControlClient final : public Remote {
 public:
  ControlClient(Fd socket, Nanos timeout, std::string interface, std::string test)
      : timeout_(timeout),
        interface_(std::move(interface)),
        test_(std::move(test)),
        channel_(std::move(socket), timeout),
        server_(Address::remote_end_of(channel_.socket().get())) {}

  HostInfo greet(const std::string& token) override {
    const auto [welcome, run_key] = greet_server(channel_, token);
    run_ = welcome.run;
    has_token_ = !token.empty();
    run_key_ = run_key;
    return welcome.host;
  }

  Placement configure(const Plan& plan, const std::optional<CpuRequest>& cpus) override {
    std::optional<control::LocalProof> proof;
    if (cpus && plan.explains && !has_token_) proof.emplace(run_);
    channel_.send(control::Configure{workload_options(plan), cpus, plan.device, test_,
                                     proof ? std::optional(gettid()) : std::nullopt});
    Placement placement = channel_.expect<control::Configured>().placement;
    if (placement.client.size() != (cpus ? plan.workload.client_workers() : 0) ||
        placement.server.size() != plan.workload.server_workers()) {
      throw Error("the server placed the wrong number of workers", "run the same release of rackgauge at both ends");
    }
    return placement;
  }

  std::string exchange(std::string_view blob) override { return channel_.exchange(blob); }

  Fd open_stream(const SocketSettings& wanted) override {
    SocketSettings settings = wanted;
    settings.interface = interface_;
    control::Channel stream(connect_to({&server_, 1}, Deadline::after(timeout_), settings), timeout_);
    const auto challenge = stream.expect<control::Challenge>();
    stream.send(control::Join{.run = run_, .proof = control::join_proof(run_key_, challenge.nonce)});
    stream.expect<control::Status>();
    exchange({});
    return std::move(stream).release_socket();
  }

  void begin_step(const control::BeginStep& step) override {
    channel_.send(step);
    do {
      status_ = channel_.expect<control::Status>();
    } while (status_.holding);
    awaits_answer_ = false;
    next_ping_ = Deadline::after(ping_period());
  }

  void watch(Deadline until, int wake_fd) override {
    if (next_ping_.expired()) {
      channel_.send(control::Ping{});
      awaits_answer_ = true;
      next_ping_ = Deadline::after(ping_period());
    }
    status_.progress.seconds.clear();
    if (std::optional<control::Message> message = channel_.listen(until, wake_fd)) {
      status_ = control::Channel::as<control::Status>(std::move(*message));
      awaits_answer_ = false;
    }
  }

  // Silence goes on counting from an unanswered ping: the server may have frozen before the window closed.
  StepReport end_step() override {
    channel_.send(control::EndStep{});
    if (!awaits_answer_) channel_.set_timeout(timeout_);
    const Deadline latest = Deadline::after(2 * timeout_);
    control::Message message = control::Status();
    while (std::holds_alternative<control::Status>(message) && !latest.expired())
      message = *channel_.listen(Deadline::after(kNever));
    const auto ended = control::Channel::as<control::StepEnded>(std::move(message));
    if (ended.measurement_bytes == 0) return {ended.served_ops};
    return {ended.served_ops, control::decode_measurement(receive_blobs(ended.measurement_bytes))};
  }

  std::optional<ClockPair> compare_clocks(unsigned exchanges) override {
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

  control::EndStats stats(const Window& window) override {
    channel_.send(control::GetStats{window});
    return control::decode_stats(receive_blobs(channel_.expect<control::StatsReply>().bytes));
  }

  std::optional<Address> local_address() const override { return channel_.local_address(); }
  control::Status status() const override { return status_; }
  void send_note(const std::string& text) override { channel_.send(control::Note{text}); }
  [[noreturn]] void throw_first_cause(const Error& fault) override { channel_.throw_first_cause(fault); }
  void finish(const StepResult& /*last*/) override { control::send_if_possible(channel_.socket(), control::Goodbye{}); }
  void abandon(const Error& reason) override { channel_.report(reason); }

 private:
  // Where every CPU has a worker, each ping takes a tenth of a millisecond from one at either end.
  Nanos ping_period() const { return std::min(kSecond, timeout_ / 8) * 9 / 10; }

  std::string receive_blobs(uint64_t bytes) {
    if (bytes > limits::kMaxMeasurementBytes) throw Error("the server's measurement is too large", "use fewer threads");
    std::string text;
    while (text.size() < bytes) text += channel_.expect<control::Blob>().text;
    return text;
  }

  Nanos timeout_;
  std::string interface_;
  std::string test_;
  control::Channel channel_;
  Address server_;
  std::string run_;
  std::string run_key_;
  bool has_token_ = false;
  bool awaits_answer_ = false;
  Deadline next_ping_ = Deadline::after(0);
  control::Status status_;
};

}  // namespace

std::unique_ptr<Remote> make_control_client(Fd socket, Nanos timeout, std::string interface, std::string test) {
  return std::make_unique<ControlClient>(std::move(socket), timeout, std::move(interface), std::move(test));
}

Connector& Connector::standard() {
  static Connector connector;
  return connector;
}

std::unique_ptr<Remote> Connector::connect(const PeerPlan& peer, Nanos timeout, const std::string& interface) {
  const Deadline deadline = Deadline::after(timeout);
  Fd socket = connect_to(Address::resolve(peer.host, peer.port.value_or(kDefaultPort), deadline), deadline,
                         {.mss_bytes = kControlMssBytes});
  if (peer.kind != PeerKind::kRackgauge && answers_as_perftest(socket, timeout))
    return make_perftest_server(std::move(socket), peer.kind, timeout);
  return make_control_client(std::move(socket), timeout, interface);
}

std::string Connector::how_to_start_a_server(const Plan& plan) const {
  if (plan.peer.kind != PeerKind::kRackgauge) return "start the server there first; check the port and firewalls";
  return fmt::format("start 'rackgauge serve' there, with --listen if that is another host; check {} and firewalls",
                     flag("--port"));
}

}  // namespace rackgauge
