#include "bench/remote/ssh_server.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "base/crypto.h"
#include "base/environment.h"
#include "base/safe_text.h"
#include "base/socket.h"
#include "bench/limits.h"
#include "bench/run.h"

namespace rackgauge {
namespace {

// Beyond the timeout: for ssh's handshake and the login's scripts, and for a user to type a password.
constexpr Nanos kTimeToLogIn = 5 * kSecond;
constexpr Nanos kTimeToType = kMinute;
// A shared connection (ControlPersist) can keep ssh's pipes open after it has ended, so its end has to be looked for.
constexpr Nanos kPauseBetweenLooksAtSsh = 20 * kMillisecond;

struct HostLookup {
  HostLookup(const std::string& host, Nanos timeout) {
    try {
      addresses = Address::resolve(host, 0, Deadline::after(timeout));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kFailed) throw;
      failure = error.what();
    }
  }

  bool is_loopback() const { return !addresses.empty() && std::ranges::all_of(addresses, &Address::is_loopback); }

  std::vector<Address> addresses;  // None for a name that only ssh_config knows.
  std::string failure;
};

std::vector<std::string> serve_arguments(const PeerPlan& peer, const HostLookup& lookup, Nanos timeout) {
  // The server's timeout also bounds our answers through ssh, which are slower than the run's own.
  const std::string patience = parsers::time(0, limits::kMaxTimeout).format(std::max(timeout, kDefaultTimeout));
  std::vector<std::string> words = {"serve",     "--for-ssh",
                                    "--listen",  lookup.is_loopback() ? lookup.addresses.front().host() : "::",
                                    "--port",    std::to_string(peer.port.value_or(0)),
                                    "--timeout", patience};
  if (!peer.cpus.empty()) words.insert(words.end(), {"--cpus", fmt::to_string(fmt::join(peer.cpus, ","))});
  if (peer.numa.is_given()) words.insert(words.end(), {"--numa-node", peer.numa.text()});
  return words;
}

// Whether we are in the foreground of a terminal, where ssh can ask for a password.
bool ssh_can_prompt() {
  const Fd terminal(open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return terminal.valid() && tcgetpgrp(terminal.get()) == getpgrp();
}

ssh::Transcript::Attempt attempt_at(const PeerPlan& peer) {
  const std::string_view other_ssh = environment("RACKGAUGE_SSH");
  std::error_code ignored;
  return {std::string(other_ssh.empty() ? "ssh" : other_ssh), peer.ssh_destination,
          std::filesystem::read_symlink("/proc/self/exe", ignored)};
}

}  // namespace

SshServer::SshServer(const PeerPlan& peer, Nanos timeout, Observer& observer)
    : plan_{.host = peer.host, .token = random_hex()}, attempt_(attempt_at(peer)) {
  const HostLookup lookup(peer.host, timeout);
  process_.emplace(ChildLaunch{
      .words = {attempt_.ssh, attempt_.destination,
                ssh::remote_command(attempt_.fallback_program, serve_arguments(peer, lookup, timeout))},
      .hint = "install ssh, or set RACKGAUGE_SSH to one program, without arguments, that takes HOST COMMAND",
      .leads_a_group = !ssh_can_prompt(),
      .end_signal = SIGTERM});  // It lets ssh put the terminal back as it was.
  process_->send(plan_.token + '\n');
  try {
    await_server(timeout, observer);
  } catch (const Error&) {
    process_->terminate();
    throw;
  }
  plan_.port = transcript_.port();

  // A HOST that has an address names the link to measure, so it is never swapped for the way that ssh took.
  if (lookup.addresses.empty()) plan_.host = transcript_.ssh_address();
  // The zone of a link-local address is that host's, and ours is not known.
  if (lookup.addresses.empty() && (plan_.host.empty() || plan_.host.starts_with("fe80:"))) {
    throw Error(fmt::format("ssh reaches {}, but gives no address for the run, and {}", peer.host, lookup.failure),
                "give that host's address as HOST", ErrorCode::kUnreachable);
  }
  check_reach(timeout);

  answerer_ = std::thread([this] {
    try {
      while (!wait_readable(stop_.fd(), Deadline::after(0))) converse(Deadline::after(kHour));
    } catch (const std::exception&) {
      // An interruption, which the run reports. Unanswered, the server ends.
    }
  });
}

SshServer::~SshServer() {
  stop_.set();
  answerer_.join();
}

std::string SshServer::converse(Deadline until) {
  std::array<pollfd, 3> descriptors = {
      {{process_->output_fd(), POLLIN, 0}, {process_->errors_fd(), POLLIN, 0}, {stop_.fd(), POLLIN, 0}}};
  wait_for_any(descriptors, until);
  std::string errors = process_->read_errors();
  transcript_.add_errors(errors);
  transcript_.add_output(process_->read_output());
  if (transcript_.take_question()) process_->send("\n");
  return errors;
}

void SshServer::await_server(Nanos timeout, Observer& observer) {
  const bool may_prompt = ssh_can_prompt();
  const Nanos patience = timeout + (may_prompt ? kTimeToType : kTimeToLogIn);
  const Deadline deadline = Deadline::after(patience);
  while (true) {
    // Asked before reading, so that all that it printed is in the transcript.
    const std::optional<int> status = process_->exit_status();
    const std::string errors = converse(Deadline::after(status ? 0 : kPauseBetweenLooksAtSsh));
    if (status) throw transcript_.explain_exit(attempt_, *status);
    if (const std::optional<Error> error = transcript_.other_release(attempt_)) throw Error(*error);
    if (transcript_.port()) return;
    if (deadline.expired()) throw transcript_.explain_silence(attempt_, patience);
    // A password is asked for on the terminal itself, but a second factor may be asked for here.
    if (!may_prompt || transcript_.found_program()) continue;
    for (const std::string_view line : split(errors, '\n')) {
      if (!line.empty()) observer.log(terminal_text(line));
    }
  }
}

// A run's own advice, to start a server there, would be wrong.
void SshServer::check_reach(Nanos timeout) {
  const uint16_t port = plan_.port.value_or(0);
  try {
    const Deadline deadline = Deadline::after(timeout);
    connect_to(Address::resolve(plan_.host, port, deadline), deadline);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    std::string hint = "check the route and firewalls; --port chooses a port that the firewalls leave open";
    if (const std::string& other = transcript_.ssh_address(); !other.empty() && other != plan_.host)
      hint +=
          fmt::format(". ssh reached the host at {}: if that is the link to measure, give that address as HOST", other);
    throw Error(fmt::format("ssh started the server, but {} cannot be reached: {}", join_host_port(plan_.host, port),
                            error.what()),
                hint, error.code());
  }
}

void run_bench_over_ssh(const Machine& machine, const Plan& plan, BenchResult& result, Observer& observer) {
  std::optional<SshServer> server;
  try {
    server.emplace(plan.peer, plan.workload.timeout, observer);
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    result.host = machine.host;
    result.clock_source = machine.clock.source();
    result.plan = record_plan(plan);
    result.peer = {.address = plan.peer.port ? join_host_port(plan.peer.host, *plan.peer.port) : plan.peer.host};
    result.fail(error, Phase::kConnect);
    return analyse(result);
  }
  Plan served = plan;
  served.peer = server->plan();
  run_bench(machine, served, result, observer);
}

}  // namespace rackgauge
