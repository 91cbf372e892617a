#include "cpu/sample/ring.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <cstring>
#include <ctime>

namespace rackgauge::cpu {

Fd open_recording_event(perf_event_attr& attributes, AttachPoint place, int leader) {
  attributes.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  attributes.sample_id_all = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  return open_event(attributes, place, leader);
}

bool is_in_first_pid_namespace() {
  constexpr ino_t kFirstNamespace = 0xEFFFFFFC;  // The kernel's PROC_PID_INIT_INO.
  struct stat status {};
  return stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == kFirstNamespace;
}

std::optional<RecordRing> RecordRing::map(const Fd& event, size_t bytes) {
  const size_t length = static_cast<size_t>(getpagesize()) + bytes;
  // A writable mapping tells the kernel to drop new records, and count them, rather than overwrite unread ones.
  void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
  if (start == MAP_FAILED) return std::nullopt;
  return RecordRing({static_cast<perf_event_mmap_page*>(start), Unmap{length}});
}

void RecordRing::Unmap::operator()(perf_event_mmap_page* page) const { munmap(page, bytes); }

void RecordRing::drain(const std::function<void(std::span<const std::byte>)>& take) {
  const std::span data(reinterpret_cast<const std::byte*>(page_.get()) + page_->data_offset, page_->data_size);
  // The kernel publishes the head after the records, and reuses room only behind the tail.
  const uint64_t head = std::atomic_ref(page_->data_head).load(std::memory_order_acquire);
  for (uint64_t tail = page_->data_tail; tail < head;) {
    const size_t offset = tail % data.size();
    perf_event_header header{};
    std::memcpy(&header, &data[offset], sizeof header);
    if (const size_t before_end = data.size() - offset; header.size <= before_end) {
      take(data.subspan(offset, header.size));
    } else {
      joined_.resize(header.size / sizeof joined_[0]);
      const std::span whole = std::as_writable_bytes(std::span(joined_));
      std::memcpy(whole.data(), &data[offset], before_end);
      std::memcpy(&whole[before_end], data.data(), whole.size() - before_end);
      take(whole);
    }
    tail += header.size;
    std::atomic_ref(page_->data_tail).store(tail, std::memory_order_release);
  }
}

}  // namespace rackgauge::cpu
