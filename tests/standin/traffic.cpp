// Carrying out requests, and taking in messages.
#include <algorithm>
#include <cstring>
#include <utility>

#include "base/time.h"
#include "standin/objects.h"

namespace rackgauge::urma {
namespace {

constexpr uint32_t kLocalLengthError = 2;
constexpr uint32_t kRemoteRequestError = 6;
constexpr uint32_t kRemoteOperationError = 7;
constexpr uint64_t kBondImmediateMask = (1 << 20) - 1;  // A bond uses the other bits itself.

using Bytes = std::span<const std::byte>;

bool needs_receiver(Opcode opcode) { return is_send(opcode) || opcode == Opcode::kWriteImmediate; }

// A request's local data in one piece, which may lie in `staging`.
Bytes gather(const Work& work, std::vector<std::byte>& staging) {
  if (!work.inlined.empty()) return work.inlined;
  if (work.local.size() == 1) return segment_of(work.local.front()).read(work.local.front(), staging).value();
  std::vector<std::byte> piece;
  for (const Sge& sge : work.local) {
    const Bytes bytes = segment_of(sge).read(sge, piece).value();
    staging.insert(staging.end(), bytes.begin(), bytes.end());
  }
  return staging;
}

void scatter(const Work& work, Bytes bytes) {
  for (const Sge& sge : work.local) {
    segment_of(sge).write(sge.address, bytes.first(sge.length));
    bytes = bytes.subspan(sge.length);
  }
}

// The data as it arrives: with a bit flipped, if the settings say so.
Bytes in_transit(const Work& work, Bytes bytes, std::vector<std::byte>& staging) {
  if (!settings.flip || work.number != settings.after || bytes.empty()) return bytes;
  staging = std::vector(bytes.begin(), bytes.end());
  staging.front() ^= std::byte{0x10};
  return staging;
}

// Gives the word's old value, in `staging`. No other jetty acts on the same word, so it takes no lock.
std::optional<Bytes> apply_atomic(const Work& work, std::vector<std::byte>& staging) {
  const MappedSegment& segment = segment_of(work.remote);
  const std::optional<Bytes> found = segment.read(work.remote, staging);
  if (!found) return std::nullopt;
  staging = std::vector(found->begin(), found->end());
  uint64_t word = 0;
  std::memcpy(&word, staging.data(), sizeof word);
  if (work.request.opcode == Opcode::kFetchAndAdd) {
    word += work.request.atomic.operand;
  } else if (word == work.request.atomic.operand) {
    word = work.request.atomic.replacement;
  }
  if (!segment.write(work.remote.address, std::as_bytes(std::span(&word, 1)))) return std::nullopt;
  return staging;
}

uint32_t access_remote(const Work& work) {
  const Opcode opcode = work.request.opcode;
  const MappedSegment& segment = segment_of(work.remote);
  const uint32_t needed = is_write(opcode) ? kMayWrite : (opcode == Opcode::kRead ? kMayRead : kMayAtomic);
  if (!segment.state->registered || !segment.holds(work.remote) || (segment.access & needed) == 0)
    return kRemoteAccessError;
  std::vector<std::byte> staging;
  if (is_write(opcode))
    return segment.write(work.remote.address, in_transit(work, gather(work, staging), staging)) ? 0 : kAckTimeout;
  const std::optional<Bytes> answer =
      opcode == Opcode::kRead ? segment.read(work.remote, staging) : apply_atomic(work, staging);
  if (!answer) return kAckTimeout;
  scatter(work, in_transit(work, *answer, staging));
  return 0;
}

uint64_t immediate_of(const LocalJetty& jetty, const SendRequest& request) {
  if (request.opcode == Opcode::kSend) return 0;
  const uint64_t given = is_send(request.opcode) ? request.message.immediate : request.transfer.immediate;
  return jetty.context->is_bond ? given & kBondImmediateMask : given;
}

// How many times the request arrives.
uint32_t copies_of(const LocalJetty& jetty, const Work& work) {
  const auto is_every = [&](uint64_t period) { return period != 0 && (work.number + 1) % period == 0; };
  if (jetty.options.send.mode != Mode::kUm) return 1;
  if (is_every(settings.drop)) return 0;
  return is_every(settings.repeat) ? 2 : 1;
}

void fill_slot(Lane::Slot& slot, const LocalJetty& jetty, const Work& work) {
  slot.length = work.length;
  slot.has_payload = is_send(work.request.opcode);
  slot.immediate = immediate_of(jetty, work.request);
  slot.number = work.number;
  std::vector<std::byte> staging;
  if (slot.has_payload) std::ranges::copy(in_transit(work, gather(work, staging), staging), slot.payload.begin());
}

// Returns false if it has to wait, as for room in the target's lane. A slot is reused only once its verdict is read.
bool start(const LocalJetty& jetty, size_t port, Work& work) {
  if (std::exchange(work.late, false)) return false;
  Inbox& inbox = work.request.target->inbox();
  Lane& lane = inbox.lanes[port];
  const Opcode opcode = work.request.opcode;
  const bool reliable = jetty.options.send.mode != Mode::kUm;
  if (!inbox.open) return work.status = reliable ? kAckTimeout : 0, true;
  if (work.number == settings.after && settings.status != 0) return work.status = settings.status, true;
  const uint64_t written = lane.written.load(std::memory_order_relaxed);
  const uint64_t end = written + copies_of(jetty, work);
  if (needs_receiver(opcode) && (jetty.ports[port].started >= Lane::kSlots || end - lane.taken > Lane::kSlots))
    return false;
  if (!is_send(opcode)) work.status = access_remote(work);
  if (work.status != 0 || !needs_receiver(opcode)) return true;

  const uint64_t key = uint64_t{jetty.id.address_space} << 32 | jetty.id.number;
  uint64_t holder = 0;
  if (inbox.sender_key.compare_exchange_strong(holder, key)) inbox.sender = jetty.id;
  if (holder != 0 && holder != key) return work.status = kRemoteRequestError, true;
  for (uint64_t turn = written; turn < end; ++turn) fill_slot(lane.slots[turn % Lane::kSlots], jetty, work);
  lane.written.store(end, std::memory_order_release);
  if (reliable) work.inbox_turn = end;
  return true;
}

// Returns false if the target has yet to take it.
bool finish(size_t port, Work& work) {
  if (work.inbox_turn == 0) return true;
  Inbox& inbox = work.request.target->inbox();
  // Read first, since a target may take the message and then close.
  const bool open = inbox.open;
  if (const Lane& lane = inbox.lanes[port]; lane.taken.load(std::memory_order_acquire) >= work.inbox_turn) {
    work.status = lane.slots[(work.inbox_turn - 1) % Lane::kSlots].status;
    return true;
  }
  return !open && (work.status = kAckTimeout, true);
}

void deliver(LocalJetty& jetty, Lane::Slot& slot, const ReceiveQueue::Posted& posted) {
  const bool fits = !slot.has_payload || slot.length <= std::min(posted.sge.length, kLargestSend);
  if (fits && slot.has_payload)
    segment_of(posted.sge).write(posted.sge.address, std::span(slot.payload).first(slot.length));
  slot.status.store(fits ? 0 : kRemoteOperationError, std::memory_order_relaxed);
  Record& record = jetty.options.receive_queue->options.completions->push(fits ? 0 : kLocalLengthError, posted.user);
  record.flags = Record::kIsReceive;
  record.length = slot.length;
  record.sender = jetty.inbox().sender;
  record.immediate = slot.immediate;
  if (slot.number < jetty.newest && !std::exchange(jetty.overtaken, true)) trace("a message was overtaken");
  jetty.newest = std::max(jetty.newest, slot.number);
}

}  // namespace

// A reliable message waits for a receive to be posted, and an unreliable one is lost. The last port is served first, so
// the messages of a balanced bond overtake each other.
void LocalJetty::receive() {
  for (size_t port = ports.size(); port-- > 0;) {
    Lane& lane = inbox().lanes[port];
    std::deque<ReceiveQueue::Posted>& receives = options.receive_queue->ports[port];
    const uint64_t written = lane.written.load(std::memory_order_acquire);
    for (uint64_t taken = lane.taken; taken < written; lane.taken.store(++taken, std::memory_order_release)) {
      if (receives.empty() && inbox().mode != Mode::kUm) break;
      if (receives.empty()) continue;
      deliver(*this, lane.slots[taken % Lane::kSlots], receives.front());
      receives.pop_front();
    }
  }
}

void LocalJetty::advance() {
  const Nanos now = requests_take_time() ? monotonic_ns() : 0;
  for (size_t port = ports.size(); port-- > 0;) {
    SendQueue& queue = ports[port];
    while (!failed && queue.started < queue.work.size() && queue.work[queue.started].due <= now &&
           start(*this, port, queue.work[queue.started])) {
      failed = queue.work[queue.started++].status != 0;
    }
    while (queue.started > 0 && finish(port, queue.work.front())) retire(queue, queue.work.front().status);
  }
  if (!failed) receive();
}

}  // namespace rackgauge::urma
