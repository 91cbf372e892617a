// Posting, carrying out and completing requests.
#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/time.h"
#include "standin/objects.h"

namespace rackgauge::urma {
namespace {

constexpr uint32_t kRemoteRequestError = 6;
constexpr uint32_t kRemoteOperationError = 7;
constexpr uint32_t kLocalLengthError = 2;
constexpr int kMostRecordsPerPoll = 16;
constexpr uint64_t kBondImmediateMask = (1 << 20) - 1;  // A bond uses the other bits itself.
constexpr Nanos kNap = 50 * kMicrosecond;

bool is_send(Opcode opcode) { return opcode == Opcode::kSend || opcode == Opcode::kSendImmediate; }
bool is_write(Opcode opcode) { return opcode == Opcode::kWrite || opcode == Opcode::kWriteImmediate; }
bool needs_receiver(Opcode opcode) { return is_send(opcode) || opcode == Opcode::kWriteImmediate; }

const MappedSegment* segment_of(const Sge& sge) { return static_cast<const MappedSegment*>(sge.segment); }
std::byte* local_bytes(const Sge& sge) {
  return reinterpret_cast<std::byte*>(sge.address);  // NOLINT(performance-no-int-to-ptr): the API has it so.
}  // NOLINT(performance-no-int-to-ptr)

bool is_registered(const Sge& sge) {
  return sge.segment != nullptr && !segment_of(sge)->imported && segment_of(sge)->holds(sge);
}

// Fills in `work`, or names the rule that the request breaks.
const char* take_in(const LocalJetty& jetty, const SendRequest& request, Work& work) {
  const SendQueueOptions& options = jetty.options.send;
  work.request = request;
  if (options.mode == Mode::kRc) work.request.target = jetty.bound;
  const TargetJetty* target = work.request.target;
  if (target == nullptr) return "an RC jetty is bound before it sends, and any other names its target";
  if ((target->path == PathType::kCtp) != (options.priority >= kFirstCtpPriority))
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
  if (local.count > options.max_sge || remote.count != 1) return "a request has no more pieces than its jetty";
  work.local.assign(local.list, local.list + local.count);
  for (const Sge& sge : work.local) {
    if (!is_registered(sge)) return "local pieces lie in a registered segment";
    work.length += sge.length;
  }
  if (is_send(request.opcode)) {
    if (work.length > (target->path == PathType::kRtp ? kLargestSend : kMtu)) return "a send fits its path";
  } else {
    work.remote = *remote.list;
    if (work.remote.segment == nullptr || !segment_of(work.remote)->imported || work.remote.length != work.length) {
      return "the remote piece is as long as the local ones, and names an imported segment";
    }
  }
  if ((request.flags & SendRequest::kInline) == 0) return nullptr;
  if (work.length > options.inline_bytes || !(is_send(request.opcode) || is_write(request.opcode)))
    return "inline data is a short send or write";
  for (const Sge& sge : work.local)
    work.inlined.insert(work.inlined.end(), local_bytes(sge), local_bytes(sge) + sge.length);
  return nullptr;
}

// The last byte lands last.
void gather(const Work& work, std::byte* to, bool flip) {
  const auto place = [&](const std::byte* from, uint32_t length) {
    if (length == 0) return;
    std::memcpy(to, from, length - 1);
    if (std::exchange(flip, false)) *to = *from ^ std::byte{0x10};
    std::atomic_ref(to[length - 1]).store(from[length - 1], std::memory_order_release);
    to += length;
  };
  if (!work.inlined.empty()) return place(work.inlined.data(), work.length);
  for (const Sge& sge : work.local) place(local_bytes(sge), sge.length);
}

uint32_t access_remote(const Work& work, bool flip) {
  const Opcode opcode = work.request.opcode;
  const MappedSegment& segment = *segment_of(work.remote);
  const uint32_t needed = is_write(opcode) ? kMayWrite : (opcode == Opcode::kRead ? kMayRead : kMayAtomic);
  if (!segment.state->registered || !segment.holds(work.remote) || (segment.access & needed) == 0)
    return kRemoteAccessError;
  std::byte* remote = &segment.file->bytes[work.remote.address - segment.start()];
  if (is_write(opcode)) return gather(work, remote, flip), 0;
  if (opcode == Opcode::kRead) {
    for (const Sge& sge : work.local)
      std::memcpy(local_bytes(sge), std::exchange(remote, remote + sge.length), sge.length);
  } else {
    const std::atomic_ref word(*reinterpret_cast<uint64_t*>(remote));
    uint64_t old = work.request.atomic.operand;
    if (opcode == Opcode::kFetchAndAdd) {
      old = word.fetch_add(old);
    } else {
      word.compare_exchange_strong(old, work.request.atomic.replacement);
    }
    std::memcpy(local_bytes(work.local.front()), &old, sizeof old);
  }
  if (flip) *local_bytes(work.local.front()) ^= std::byte{0x10};
  return 0;
}

uint64_t immediate_of(const LocalJetty& jetty, const SendRequest& request) {
  if (request.opcode == Opcode::kSend) return 0;
  const uint64_t given = is_send(request.opcode) ? request.message.immediate : request.transfer.immediate;
  return jetty.context->is_bond ? given & kBondImmediateMask : given;
}

// How many times a jetty's request number `number` arrives.
uint32_t copies_of(const LocalJetty& jetty, uint64_t number) {
  const auto is_every = [&](uint64_t period) { return period != 0 && (number + 1) % period == 0; };
  if (jetty.options.send.mode != Mode::kUm) return 1;
  if (is_every(settings.drop)) return 0;
  return is_every(settings.repeat) ? 2 : 1;
}

// Returns false if it has to wait for room in the target's inbox. A slot is reused only once its verdict is read.
bool start(const LocalJetty& jetty, Work& work, uint64_t number) {
  Inbox& inbox = work.request.target->inbox();
  const bool chosen = number == settings.after;
  const Opcode opcode = work.request.opcode;
  const bool reliable = jetty.options.send.mode != Mode::kUm;
  if (!inbox.open) return work.status = reliable ? kAckTimeout : 0, true;
  if (chosen && settings.status != 0) return work.status = settings.status, true;
  const uint64_t written = inbox.written.load(std::memory_order_relaxed);
  const uint64_t end = written + copies_of(jetty, number);
  if (needs_receiver(opcode) && (jetty.started >= Inbox::kSlots || end - inbox.taken > Inbox::kSlots)) return false;
  if (!is_send(opcode)) work.status = access_remote(work, chosen && settings.flip);
  if (work.status != 0 || !needs_receiver(opcode)) return true;

  const uint64_t key = uint64_t{jetty.id.address_space} << 32 | jetty.id.number;
  uint64_t holder = 0;
  if (inbox.sender_key.compare_exchange_strong(holder, key)) inbox.sender = jetty.id;
  if (holder != 0 && holder != key) return work.status = kRemoteRequestError, true;
  for (uint64_t turn = written; turn < end; ++turn) {
    Inbox::Slot& slot = inbox.slots[turn % Inbox::kSlots];
    slot.length = work.length;
    slot.has_payload = is_send(opcode);
    slot.immediate = immediate_of(jetty, work.request);
    if (slot.has_payload) gather(work, slot.payload.data(), chosen && settings.flip);
  }
  inbox.written.store(end, std::memory_order_release);
  if (reliable) work.inbox_turn = end;
  return true;
}

// Returns false if the target has yet to take it.
bool finish(Work& work) {
  if (work.inbox_turn == 0) return true;
  Inbox& inbox = work.request.target->inbox();
  if (inbox.taken.load(std::memory_order_acquire) >= work.inbox_turn) {
    work.status = inbox.slots[(work.inbox_turn - 1) % Inbox::kSlots].status;
    return true;
  }
  return !inbox.open && (work.status = kAckTimeout, true);
}

// A reliable message waits for a receive to be posted, and an unreliable one is lost.
void receive(LocalJetty& jetty) {
  Inbox& inbox = jetty.inbox();
  ReceiveQueue& queue = *jetty.options.receive_queue;
  const uint64_t written = inbox.written.load(std::memory_order_acquire);
  for (uint64_t taken = inbox.taken; taken < written; inbox.taken.store(++taken, std::memory_order_release)) {
    if (queue.posted.empty() && inbox.mode != Mode::kUm) return;
    if (queue.posted.empty()) continue;
    Inbox::Slot& slot = inbox.slots[taken % Inbox::kSlots];
    const ReceiveQueue::Posted posted = queue.posted.front();
    queue.posted.pop_front();
    const bool fits = !slot.has_payload || slot.length <= std::min(posted.sge.length, kLargestSend);
    if (fits && slot.has_payload) std::memcpy(local_bytes(posted.sge), slot.payload.data(), slot.length);
    slot.status.store(fits ? 0 : kRemoteOperationError, std::memory_order_relaxed);
    Record& record = queue.options.completions->push(fits ? 0 : kLocalLengthError, posted.user);
    record.flags = Record::kIsReceive;
    record.length = slot.length;
    record.sender = inbox.sender;
    record.immediate = slot.immediate;
  }
}

// Polling the record gives back the places of all requests up to it.
void retire(LocalJetty& jetty, uint32_t status, uint64_t user, bool signalled) {
  ++jetty.retired;
  if (!signalled && status == 0) return;
  Record& record = jetty.options.send.completions->push(status, user);
  record.provider_data = reinterpret_cast<uintptr_t>(&jetty);
  record.immediate = jetty.retired;
}

bool requests_take_time() { return settings.delay_ns > 0 || !settings.rates.empty(); }

Nanos due_time_of_next(LocalJetty& jetty) {
  if (!requests_take_time()) return 0;
  const std::vector<LocalJetty*>& jetties = jetty.options.send.completions->jetties;
  const size_t index = std::ranges::find(jetties, &jetty) - jetties.begin();
  const Nanos service = index < settings.rates.size() ? kSecond / settings.rates[index] : 0;
  jetty.busy_until = std::max(jetty.busy_until, monotonic_ns()) + service;
  return jetty.busy_until + settings.delay_ns;
}

[[gnu::noinline]] Status post_checked(LocalJetty& local, SendRequest* first, SendRequest** refused) {
  if (refused == nullptr) return broken("a post has somewhere to return a bad request", EINVAL);
  for (*refused = first; *refused != nullptr; *refused = (*refused)->next) {
    if (local.posted - local.freed >= local.options.send.depth) return broken("a send queue does not overflow", ENOMEM);
    Work work{.due = due_time_of_next(local)};
    if (const char* rule = take_in(local, **refused, work)) return broken(rule, EINVAL);
    local.work.push_back(std::move(work));
    ++local.posted;
  }
  local.advance();
  return 0;
}

[[gnu::noinline]] int poll_checked(CompletionQueue* queue, int count, Record* records) {
  if (count > kMostRecordsPerPoll) return -broken("a poll asks for 16 records at most", EINVAL);
  for (LocalJetty* jetty : queue->jetties) jetty->advance();
  if (queue->overflowed) return -broken("a completion queue does not overflow", EOVERFLOW);
  count = static_cast<int>(std::min<uint64_t>(count, queue->pushed - queue->polled));
  for (Record& record : std::span(records, count)) {
    const Record& next = queue->ring[queue->polled++ & queue->mask];
    record.status = next.status;
    record.user = next.user;
    record.flags = next.flags;
    if (next.flags == Record::kIsReceive) {
      record.length = next.length;
      record.sender = next.sender;
      record.immediate = next.immediate;
    } else if (next.status == 0) {
      reinterpret_cast<LocalJetty*>(next.provider_data)->freed = next.immediate;  // NOLINT(performance-no-int-to-ptr)
    }
  }
  if (settings.reorder) std::reverse(records, records + count);
  return count;
}

}  // namespace

Record& CompletionQueue::push(uint32_t status, uint64_t user) {
  overflowed |= pushed - polled >= depth;
  Record& record = ring[pushed++ & mask];
  record.status = status;
  record.user = user;
  record.flags = 0;
  return record;
}

void LocalJetty::advance() {
  const Nanos now = requests_take_time() ? monotonic_ns() : 0;
  while (!failed && started < work.size() && work[started].due <= now &&
         start(*this, work[started], retired + started)) {
    failed = work[started++].status != 0;
  }
  while (started > 0 && finish(work.front())) {
    const Work& done = work.front();
    retire(*this, done.status, done.request.user, (done.request.flags & SendRequest::kSignalled) != 0);
    failed |= done.status != 0;
    work.pop_front();
    --started;
  }
  if (!failed) receive(*this);
}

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
  // These receives are too late for the datagrams that have already arrived.
  if (queue.options.mode == Mode::kUm && !local.failed) receive(local);
  for (*refused = first; *refused != nullptr; *refused = (*refused)->next) {
    const SgList& buffer = (*refused)->buffer;
    if (queue.posted.size() >= queue.options.depth) return broken("a receive queue does not overflow", ENOMEM);
    if (buffer.count != 1 || !is_registered(*buffer.list)) return broken("a receive has one registered piece", EINVAL);
    queue.posted.push_back({*buffer.list, (*refused)->user});
  }
  return 0;
}

int urma_poll_jfc(CompletionQueue* queue, int count, Record* records) {
  if (!queue->instant) return poll_checked(queue, count, records);
  const uint64_t first = queue->polled;
  const uint64_t end = queue->polled = std::min(queue->pushed, first + count);
  for (uint64_t next = first; next < end; ++next, ++records) {
    records->status = 0;
    records->user = queue->ring[next & queue->mask].user;
  }
  return static_cast<int>(end - first);
}

Status urma_modify_jetty(Jetty* jetty, JettyChange* change) {
  if (change->mask != JettyChange::kState || change->state != JettyChange::kErrorState) return EINVAL;
  auto& local = *static_cast<LocalJetty*>(jetty);
  local.failed = true;
  CompletionQueue& queue = *local.options.send.completions;
  if (std::exchange(queue.instant, false)) queue.polled = queue.pushed;
  for (; local.started > 0; --local.started, local.work.pop_front())
    retire(local, kFlushed, local.work.front().request.user, true);
  queue.push(kFlushDone, UINT64_MAX);
  return 0;
}

int urma_flush_jetty(Jetty* jetty, int count, Record* records) {
  auto& local = *static_cast<LocalJetty*>(jetty);
  if (!local.failed || count <= 0 || static_cast<uint32_t>(count) > local.options.send.depth) {
    return -broken("a jetty is flushed in the error state, by no more than its depth", EINVAL);
  }
  int flushed = 0;
  for (; flushed < count && !local.work.empty(); local.work.pop_front()) {
    records[flushed++] = {.status = kUnhandled, .user = local.work.front().request.user};
  }
  return flushed;
}

Status urma_rearm_jfc(CompletionQueue* queue, bool /*solicited_only*/) {
  if (queue->events == nullptr) return broken("only a completion queue with an event channel is armed", EINVAL);
  queue->armed = true;
  queue->armed_at = queue->pushed;
  return 0;
}

int urma_wait_jfc(EventChannel* events, uint32_t /*count*/, int milliseconds, CompletionQueue** queues) {
  CompletionQueue& queue = *events->queue;
  const Deadline deadline = Deadline::after(milliseconds < 0 ? kNever : milliseconds * kMillisecond);
  while (true) {
    for (LocalJetty* jetty : queue.jetties) jetty->advance();
    if (queue.armed && queue.pushed > queue.armed_at) break;
    if (deadline.expired()) return 0;
    sleep_for(kNap);
  }
  queue.armed = false;
  ++queue.unacknowledged;
  *queues = &queue;
  return 1;
}

void urma_ack_jfc(CompletionQueue** queues, uint32_t* event_counts, uint32_t count) {
  for (uint32_t index = 0; index < count; ++index) queues[index]->unacknowledged -= event_counts[index];
}
}

}  // namespace rackgauge::urma
