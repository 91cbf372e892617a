#include "bench/remote/own_peer.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/crypto.h"
#include "base/socket.h"
#include "base/wait.h"
#include "bench/limits.h"
#include "bench/server/server.h"

namespace rackgauge {
namespace {

// The child's main.
[[noreturn]] void serve_parent(pid_t parent, const Machine& machine, const PeerPlan& plan, std::vector<Fd> listeners) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  leave_interrupts_to_parent();
  try {
    // The parent may have died before the request above. While it lives it has all the time it wants.
    if (getppid() == parent) {
      serve(machine, {.token = plan.token, .cpus = plan.cpus, .timeout = limits::kMaxTimeout}, std::move(listeners));
    }
  } catch (const std::exception&) {
    // The parent sees the connection close, and reports that.
  }
  _exit(1);
}

}  // namespace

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
