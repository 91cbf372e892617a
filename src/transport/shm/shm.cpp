#include "transport/shm/shm.h"

#include "transport/shm/direct_connection.h"
#include "transport/shm/message_connection.h"

namespace rackgauge {
namespace {

Reach reach(const LinkSpec& spec) {
  return spec.op == Op::kEcho || spec.op == Op::kSend ? Reach::kPeerWorker : Reach::kDirectAccess;
}

std::unique_ptr<Connection> connect(const LinkSpec& spec, Role role, Peer* peer) {
  return reach(spec) == Reach::kPeerWorker ? shm::connect_for_messages(spec, role, *peer)
                                           : shm::connect_for_direct_access(spec, role, *peer);
}

}  // namespace

Transport shm_transport() {
  return {.name = "shm", .summary = "shared memory between two processes", .reach = reach, .connect = connect};
}

}  // namespace rackgauge
