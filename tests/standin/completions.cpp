// Completion records and their events, and flushing a jetty.
#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/time.h"
#include "standin/objects.h"

namespace rackgauge::urma {
namespace {

constexpr Nanos kNap = 50 * kMicrosecond;

[[gnu::noinline]] int poll_checked(CompletionQueue* queue, int count, Record* records) {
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
      auto* port = reinterpret_cast<SendQueue*>(next.provider_data);  // NOLINT(performance-no-int-to-ptr)
      port->freed = next.immediate;
      ++port->reported;
    }
  }
  if (settings.reorder) std::reverse(records, records + count);
  return count;
}

bool has_event(CompletionQueue* queue) {
  for (LocalJetty* jetty : queue->jetties) jetty->advance();
  return queue->armed && queue->pushed > queue->armed_at;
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

// Polling the record gives back the places of all the port's requests up to it.
void LocalJetty::retire(SendQueue& queue, uint32_t status) {
  const SendRequest& request = queue.work.front().request;
  ++queue.retired;
  if (status != 0 || (request.flags & SendRequest::kSignalled) != 0) {
    Record& record = options.send.completions->push(status, request.user);
    record.provider_data = reinterpret_cast<uintptr_t>(&queue);
    record.immediate = queue.retired;
  }
  failed |= status != 0;
  queue.work.pop_front();
  --queue.started;
}

extern "C" {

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
  for (SendQueue& port : local.ports) {
    while (port.started > 0) local.retire(port, kFlushed);
  }
  queue.push(kFlushDone, UINT64_MAX);
  return 0;
}

int urma_flush_jetty(Jetty* jetty, int count, Record* records) {
  auto& local = *static_cast<LocalJetty*>(jetty);
  if (!local.failed || count <= 0 || static_cast<uint32_t>(count) > local.options.send.depth) {
    return -broken("a jetty is flushed in the error state, by no more than its depth", EINVAL);
  }
  int flushed = 0;
  for (SendQueue& port : local.ports) {
    for (; flushed < count && !port.work.empty(); port.work.pop_front())
      records[flushed++] = {.status = kUnhandled, .user = port.work.front().request.user};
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
  const Deadline deadline = Deadline::after(milliseconds < 0 ? kNever : milliseconds * kMillisecond);
  while (true) {
    if (const auto found = std::ranges::find_if(events->queues, has_event); found != events->queues.end()) {
      *queues = *found;
      (*found)->armed = false;
      ++(*found)->unacknowledged;
      return 1;
    }
    if (deadline.expired()) return 0;
    sleep_for(kNap);
  }
}

void urma_ack_jfc(CompletionQueue** queues, uint32_t* event_counts, uint32_t count) {
  for (uint32_t index = 0; index < count; ++index) queues[index]->unacknowledged -= event_counts[index];
}
}

}  // namespace rackgauge::urma
