// Parts that reach one agent in turn. The first byte of each says where: Kineto's socket, dyno's port, or our own.
#include "agent/limits.h"
#include "agent/serving/calls.h"
#include "agent/traces/kineto_socket.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"

namespace rackgauge::fuzz {
namespace {

using namespace agent;

void take_datagram(std::string_view bytes, ProcessTable& processes) {
  const std::vector<char> exact(bytes.begin(), bytes.end());
  std::optional<KinetoMessage> message = KinetoMessage::parse({exact.data(), exact.size()});
  if (!message || !message->is_poll) return;
  Poll& poll = message->poll;
  require(!poll.lineage.empty() && poll.lineage.size() <= limits::kAncestors, "a poll has a pid, and few ancestors");
  // Its pid stays 0, so that no real process is looked at.
  poll.address = std::to_string(poll.lineage.front());
  if (!processes.poll(poll, monotonic_ns()).empty()) processes.mark_delivered(poll.address);
}

void take_dyno_call(std::string_view request, const CallServer::Handler& handler) {
  Reply reply;
  try {
    reply = handler(request, std::nullopt);
  } catch (const std::exception&) {
    // As with dynolog, the connection is just closed.
  }
  if (!reply.message.empty()) require_json(reply.message);
}

void take_own_call(std::string_view request, const CallServer::Handler& handler, uid_t caller) {
  const Reply reply = handler(request, caller);
  require_json(reply.message);
  while (reply.more && reply.more()) continue;
}

}  // namespace

void agent_messages(std::string_view input) {
  ProcessTable processes;
  const History history;
  const HostInfo host;
  const CallServer::Handler dyno = dynolog_calls(processes, {});
  const CallServer::Handler own = control_calls(processes, history, host);
  for (const std::string_view part : parts_of(input)) {
    if (part.starts_with('k')) take_datagram(part.substr(1), processes);
    if (part.starts_with('d')) take_dyno_call(part.substr(1), dyno);
    if (part.starts_with('r')) take_own_call(part.substr(1), own, 0);
    if (part.starts_with('u')) take_own_call(part.substr(1), own, 1000);
  }
}

}  // namespace rackgauge::fuzz
