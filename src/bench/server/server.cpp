#include "bench/server/server.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cerrno>
#include <list>

#include "base/crypto.h"
#include "base/socket.h"
#include "bench/control/auth.h"
#include "bench/server/session.h"

namespace rackgauge {
namespace {

// Few enough that a flood cannot push out a client between its challenge and its answer.
constexpr int kAcceptsPerRound = 16;
constexpr size_t kPeekedBytes = 128;
constexpr Nanos kLongestWait = kSecond;
constexpr Nanos kPauseWithoutDescriptors = 20 * kMillisecond;

Fd spare_descriptor() { return Fd(open("/", O_PATH | O_CLOEXEC)); }

std::string peek(const Fd& socket) {
  std::string bytes(kPeekedBytes, '\0');
  bytes.resize(std::max<ssize_t>(recv(socket.get(), bytes.data(), bytes.size(), MSG_PEEK | MSG_DONTWAIT), 0));
  return bytes;
}

// Accepts connections and waits for their first message, all on one thread and without blocking, so that one which
// is silent or speaks another protocol costs a descriptor for a while and nothing else.
class Acceptor {
 public:
  Acceptor(std::vector<Fd> listeners, bool needs_token, Nanos timeout, ServerHooks& hooks)
      : listeners_(std::move(listeners)), needs_token_(needs_token), timeout_(timeout), hooks_(hooks) {}

  // Returns when something has happened, with the connections whose first message has come.
  std::vector<PendingConnection> wait() {
    std::vector<pollfd> descriptors;
    descriptors.reserve(listeners_.size() + waiting_.size() + 1);
    for (const Fd& listener : listeners_) descriptors.push_back({listener.get(), POLLIN, 0});
    for (const Challenged& connection : waiting_) descriptors.push_back({connection.socket.get(), POLLIN, 0});
    descriptors.push_back({hooks_.wake_fd(), POLLIN, 0});
    const Deadline latest = Deadline::after(kLongestWait);
    wait_for_any(descriptors, waiting_.empty() ? latest : latest.or_sooner(waiting_.front().deadline));

    std::vector<PendingConnection> ready;
    std::deque<Challenged> still_waiting;
    for (size_t index = 0; index < waiting_.size(); ++index) {
      const bool readable = descriptors[listeners_.size() + index].revents != 0;
      if (read_from(waiting_[index], readable, ready)) still_waiting.push_back(std::move(waiting_[index]));
    }
    waiting_ = std::move(still_waiting);
    for (size_t index = 0; index < listeners_.size(); ++index) {
      if (descriptors[index].revents != 0) accept_some(listeners_[index]);
    }
    return ready;
  }

  // Sends the Challenge on a connection, however it was made, and then waits for it like any other.
  void challenge(Fd socket) {
    if (waiting_.size() == limits::kMaxUnprovenConnections) waiting_.pop_front();
    const control::Challenge message{.nonce = random_hex(), .needs_token = needs_token_};
    if (!control::send_if_possible(socket, message)) return;
    std::string address = Address::remote_end_of(socket.get()).to_string();
    waiting_.push_back({{std::move(socket), std::move(address), message.nonce},
                        control::FrameReader(limits::kMaxOpeningMessage),
                        Deadline::after(timeout_)});
  }

 private:
  struct Challenged : PendingConnection {
    control::FrameReader reader;
    Deadline deadline;
    std::string first_bytes;
  };

  // Returns whether the connection is to go on waiting.
  bool read_from(Challenged& connection, bool readable, std::vector<PendingConnection>& ready) {
    if (readable && connection.first_bytes.empty()) connection.first_bytes = peek(connection.socket);
    try {
      std::optional<control::Message> message = readable ? connection.reader.read(connection.socket) : std::nullopt;
      if (message) {
        ready.push_back({std::move(connection.socket), connection.address, connection.nonce, std::move(*message)});
        return false;
      }
      if (connection.deadline.expired()) throw Error(fmt::format("no greeting within {}", format_time(timeout_)));
      return true;
    } catch (const Error& error) {
      control::send_failure(connection.socket, error);
      hooks_.log(fmt::format("{}: dropped: {}", connection.address, error.what()));
      if (connection.reader.saw_other_protocol()) hooks_.dropped({connection.address, connection.first_bytes, error});
      return false;
    }
  }

  void accept_some(const Fd& listener) {
    for (int accepted = 0; accepted < kAcceptsPerRound; ++accepted) {
      Fd socket = accept_from(listener);
      if (!socket.valid()) {
        // Out of descriptors, accept() fails even if the queue is empty. Only the first connection is known to exist.
        if (accepted > 0 || (errno != EMFILE && errno != ENFILE)) return;
        if (waiting_.empty()) return refuse_one(listener);
        return waiting_.pop_front();
      }
      challenge(std::move(socket));
    }
  }

  // A client that was left in the listen queue would time out without learning why.
  void refuse_one(const Fd& listener) {
    const Error full = errno_error("the server cannot take a connection");
    spare_ = Fd();
    if (const Fd socket = accept_from(listener); socket.valid()) {
      control::send_failure(socket, full);
      hooks_.log(fmt::format("{}: refused: {}", Address::remote_end_of(socket.get()).to_string(), full.what()));
    } else if (errno != EAGAIN) {
      wait_until(Deadline::after(kPauseWithoutDescriptors));
    }
    spare_ = spare_descriptor();
  }

  std::vector<Fd> listeners_;
  bool needs_token_;
  Nanos timeout_;
  ServerHooks& hooks_;
  // Closed when descriptors run out, so that one connection can be accepted and told so.
  Fd spare_ = spare_descriptor();
  std::deque<Challenged> waiting_;  // Oldest first.
};

using Sessions = std::list<Session>;

void begin_session(ServerResources& server, Sessions& sessions, PendingConnection& pending,
                   const control::Hello& hello) {
  control::check_versions(hello.version, control::kVersion);
  const control::Handshake handshake{server.options.token, pending.nonce, hello.nonce};
  if (!secrets_equal(hello.proof, handshake.client_proof())) {
    throw Error("the token is wrong", "give both ends the same " + flag("--token-file"));
  }
  if (!server.hooks.take_client(sessions.size()))
    throw Error("the server already has " + counted(sessions.size(), "client"), "try again later");
  control::Welcome welcome{.run = random_hex(), .proof = handshake.server_proof(), .host = server.machine.host};
  std::string run_key = handshake.run_key();
  sessions.emplace_back(server, std::move(pending), std::move(welcome), std::move(run_key));
}

void dispatch(ServerResources& server, Sessions& sessions, PendingConnection& pending) {
  const control::Message first = std::move(pending.first_message);
  if (const auto* hello = std::get_if<control::Hello>(&first)) return begin_session(server, sessions, pending, *hello);
  if (const auto* failure = std::get_if<control::Failure>(&first))
    throw Error(fmt::format("the client gave up: {:.200}", failure->cause));
  const auto join = control::Channel::as<control::Join>(first);
  const auto session = std::ranges::find(sessions, join.run, &Session::run);
  if (session == sessions.end()) throw Error("this data connection belongs to no run");
  session->join(pending, join);
}

// The child's main.
[[noreturn]] void serve_parent(pid_t parent, const Machine& machine, const PeerPlan& plan, std::vector<Fd> listeners) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  leave_interrupts_to_parent();
  try {
    // The parent may have died before the request above. While it lives it has all the time it wants.
    if (getppid() == parent) {
      serve(machine, {.token = plan.token, .cpus = plan.cpus, .timeout = limits::kMaxTimeout, .numa = plan.numa},
            std::move(listeners));
    }
  } catch (const std::exception&) {
    // The parent sees the connection close, and reports that.
  }
  _exit(1);
}

}  // namespace

void serve(const Machine& machine, ServerOptions options, std::vector<Fd> listeners, ServerHooks& hooks,
           Fd connection) {
  ServerResources server{machine, std::move(options), hooks};
  Sessions sessions;
  Acceptor acceptor(std::move(listeners), !server.options.token.empty(), server.options.timeout, hooks);
  hooks.ready();
  if (connection.valid()) acceptor.challenge(std::move(connection));
  while (true) {
    std::vector<PendingConnection> arrived = acceptor.wait();
    sessions.remove_if([](const Session& session) { return session.over(); });
    if (hooks.is_done()) return;
    for (PendingConnection& pending : arrived) {
      const std::string address = pending.address;
      try {
        dispatch(server, sessions, pending);
      } catch (const std::exception& exception) {
        control::send_failure(pending.socket, as_error(exception));
        hooks.log(fmt::format("{}: refused: {}", address, exception.what()));
      }
    }
  }
}

void serve(const Machine& machine, ServerOptions options, std::vector<Fd> listeners) {
  ServerHooks none;
  serve(machine, std::move(options), std::move(listeners), none);
}

OwnPeer::OwnPeer(const Machine& machine, const PeerPlan& plan) : plan_(plan) {
  plan_.host = "127.0.0.1";
  if (plan_.token.empty()) plan_.token = random_hex();
  std::vector<Fd> listeners =
      listen_on_all(Address::resolve(plan_.host, plan.port.value_or(0), Deadline::after(0)), "--port");
  plan_.port = Address::local_end_of(listeners.front().get()).port();
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) throw errno_error("cannot start a peer process", "raise the limit on processes (ulimit -u)");
  if (pid_ == 0) serve_parent(parent, machine, plan_, std::move(listeners));
}

// It holds nothing that outlives it, and SIGKILL also ends one that is frozen.
OwnPeer::~OwnPeer() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

}  // namespace rackgauge
