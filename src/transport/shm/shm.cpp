#include "transport/shm/shm.h"

#include "transport/registry.h"

namespace rackgauge {
namespace {

CompletionSource completion_source(const LinkSpec& spec) {
  return spec.op == Op::kEcho || spec.op == Op::kSend ? CompletionSource::kPeerWorker : CompletionSource::kDirectAccess;
}

std::unique_ptr<Connection> connect(const LinkSpec& spec, Role role, Peer* peer) {
  return completion_source(spec) == CompletionSource::kPeerWorker ? shm::connect_for_messages(spec, role, *peer)
                                                                  : shm::connect_for_direct_access(spec, role, *peer);
}

}  // namespace

Transport shm_transport() {
  return {.name = "shm",
          .summary = "shared memory between two processes",
          .completion_source = completion_source,
          .connect = connect};
}

}  // namespace rackgauge
