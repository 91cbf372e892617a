// Posting requests and receives, and the rules that they have to keep.
#include <algorithm>
#include <cerrno>

#include "base/time.h"
#include "standin/objects.h"

namespace rackgauge::urma {
namespace {

bool is_registered(const Sge& sge) {
  return sge.segment != nullptr && !segment_of(sge).imported && segment_of(sge).holds(sge);
}

uint32_t most_pieces(const SendQueueOptions& options, Opcode opcode) {
  if (opcode == Opcode::kRead) return std::min<uint32_t>(options.max_sge, 6);
  return opcode == Opcode::kWriteImmediate ? std::min<uint32_t>(options.max_sge, 12) : options.max_sge;
}

// The provider copies inline data with the CPU, as the request is posted.
const char* take_inline(const SendQueueOptions& options, Work& work) {
  const Opcode opcode = work.request.opcode;
  if (work.length > options.inline_bytes || !(is_send(opcode) || is_write(opcode)))
    return "inline data is a short send or write";
  if (opcode == Opcode::kWriteImmediate && work.length > 192)
    return "a write with immediate data inlines 192 bytes at most";
  for (const Sge& sge : work.local) {
    if (segment_of(sge).state->hidden) return "inline data lies where the CPU can read it";
    const auto* bytes = reinterpret_cast<const std::byte*>(sge.address);  // NOLINT(performance-no-int-to-ptr)
    work.inlined.insert(work.inlined.end(), bytes, bytes + sge.length);
  }
  return nullptr;
}

// Fills in `work`, or names the rule that the request breaks.
const char* take_in(const LocalJetty& jetty, const SendRequest& request, Work& work) {
  const SendQueueOptions& options = jetty.options.send;
  work.request = request;
  if (jetty.context->is_bond && request.target == nullptr) return "a request on a bond names its target in every mode";
  if (options.mode == Mode::kRc) work.request.target = jetty.bound;
  const TargetJetty* target = work.request.target;
  if (target == nullptr) return "an RC jetty is bound before it sends, and any other names its target";
  // On a bond, urma_perftest takes priority 0 for either type.
  if (!jetty.context->is_bond && (target->path == PathType::kCtp) != (options.priority >= kFirstCtpPriority))
    return "the priority suits the path's type";
  if (options.mode == Mode::kUm && !is_send(request.opcode)) return "UM carries only sends";

  SgList local = request.message.source;
  SgList remote{nullptr, 1};
  if (is_write(request.opcode)) {
    remote = request.transfer.destination;
  } else if (request.opcode == Opcode::kRead) {
    local = request.transfer.destination;
    remote = request.transfer.source;
  } else if (!is_send(request.opcode)) {
    local = {request.atomic.source, 1};
    remote.list = request.atomic.destination;
    if (remote.list->length != 8 || remote.list->address % 8 != 0) return "an atomic acts on 8 aligned bytes";
  }
  if (local.count > most_pieces(options, request.opcode) || remote.count != 1)
    return "a request has no more pieces than its jetty and its operation allow";
  work.local.assign(local.list, local.list + local.count);
  for (const Sge& sge : work.local) {
    if (!is_registered(sge)) return "local pieces lie in a registered segment";
    work.length += sge.length;
  }
  if (is_send(request.opcode)) {
    if (work.length > (target->path == PathType::kRtp ? kLargestSend : kMtu)) return "a send fits its path";
  } else {
    work.remote = *remote.list;
    if (work.remote.segment == nullptr || !segment_of(work.remote).imported || work.remote.length != work.length) {
      return "the remote piece is as long as the local ones, and names an imported segment";
    }
  }
  return (request.flags & SendRequest::kInline) == 0 ? nullptr : take_inline(options, work);
}

Nanos due_time_of_next(LocalJetty& jetty) {
  if (!requests_take_time()) return 0;
  const std::vector<LocalJetty*>& jetties = jetty.options.send.completions->jetties;
  const size_t index = std::ranges::find(jetties, &jetty) - jetties.begin();
  const Nanos service = index < settings.rates.size() ? kSecond / settings.rates[index] : 0;
  jetty.busy_until = std::max(jetty.busy_until, monotonic_ns()) + service;
  return jetty.busy_until + settings.delay_ns;
}

constexpr const char* kListRule = "a bond takes a list of 280 at most, or of 298 in standalone mode";

template <typename Request>
bool is_too_long(const Context& context, const Request* list) {
  size_t length = 0;
  for (; list != nullptr; list = list->next) ++length;
  return context.is_bond && length > (context.can_fail_over() ? 280 : 298);
}

// A bond that can fail over keeps a copy of each request, and frees it only on that request's own record.
uint64_t copies_kept(const LocalJetty& jetty) {
  uint64_t copies = 0;
  for (const SendQueue& port : jetty.ports) copies += port.posted - port.reported;
  return jetty.context->can_fail_over() ? copies : 0;
}

// The real balanced bond chooses a port for each list. Choosing one for each request reorders more often. In
// active-backup mode the active port is the last, which is also the last to be dealt a receive.
SendQueue& port_for_next(LocalJetty& jetty) {
  if (jetty.context->bond_mode != BondMode::kBalance) return jetty.ports.back();
  return jetty.ports[jetty.posted % jetty.ports.size()];
}

[[gnu::noinline]] Status post_checked(LocalJetty& jetty, SendRequest* first, SendRequest** refused) {
  if (refused == nullptr) return broken("a post has somewhere to return a bad request", EINVAL);
  if (is_too_long(*jetty.context, first)) return broken(kListRule, EINVAL);
  for (*refused = first; *refused != nullptr; *refused = (*refused)->next) {
    SendQueue& port = port_for_next(jetty);
    if (port.posted - port.freed >= jetty.options.send.depth) return broken("a send queue does not overflow", ENOMEM);
    if (copies_kept(jetty) >= jetty.options.send.depth)
      return broken("on a bond that can fail over, a request keeps its place until its own completion", EAGAIN);
    Work work{.number = jetty.posted, .due = due_time_of_next(jetty)};
    if (const char* rule = take_in(jetty, **refused, work)) return broken(rule, EINVAL);
    work.late =
        jetty.context->bond_mode == BondMode::kBalance && &port == jetty.ports.data() && is_send(work.request.opcode);
    port.work.push_back(std::move(work));
    ++port.posted;
    ++jetty.posted;
  }
  jetty.advance();
  return 0;
}

}  // namespace

extern "C" {

Status urma_post_jetty_send_wr(Jetty* jetty, SendRequest* first, SendRequest** refused) {
  auto& local = *static_cast<LocalJetty*>(jetty);
  if (!local.options.send.completions->instant) return post_checked(local, first, refused);
  CompletionQueue& queue = *local.options.send.completions;
  uint64_t pushed = queue.pushed;
  for (; first != nullptr; first = first->next) {
    if ((first->flags & SendRequest::kSignalled) != 0) queue.ring[pushed++ & queue.mask].user = first->user;
  }
  queue.pushed = pushed;
  return 0;
}

Status urma_post_jetty_recv_wr(Jetty* jetty, ReceiveRequest* first, ReceiveRequest** refused) {
  auto& local = *static_cast<LocalJetty*>(jetty);
  ReceiveQueue& queue = *local.options.receive_queue;
  if (is_too_long(*local.context, first)) return broken(kListRule, EINVAL);
  // These receives are too late for the datagrams that have already arrived.
  if (queue.options.mode == Mode::kUm && !local.failed) local.receive();
  for (*refused = first; *refused != nullptr; *refused = (*refused)->next) {
    const SgList& buffer = (*refused)->buffer;
    // A bond gives each receive to the port that has the fewest, whether or not any traffic comes that way.
    auto& port = *std::ranges::min_element(queue.ports, {}, [](const auto& posted) { return posted.size(); });
    if (port.size() >= queue.options.depth) return broken("a receive queue does not overflow", ENOMEM);
    if (buffer.count != 1 || !is_registered(*buffer.list)) return broken("a receive has one registered piece", EINVAL);
    if (queue.options.completions->inlines && segment_of(*buffer.list).state->hidden)
      return broken("with inline completions, a receive lies where the CPU can write it", EINVAL);
    port.push_back({*buffer.list, (*refused)->user});
  }
  return 0;
}
}

}  // namespace rackgauge::urma
