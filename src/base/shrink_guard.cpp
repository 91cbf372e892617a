#include "base/shrink_guard.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <mutex>

namespace rackgauge {

// The handler walks the slots without a lock, so they are reused and never freed.
struct ShrinkGuard::Slot {
  Slot* next = nullptr;
  std::atomic<const char*> start = nullptr;  // Null while it is free. Written after `size`.
  std::atomic<size_t> size = 0;
  std::atomic<bool> lost_pages = false;
};

namespace {

std::mutex slots_mutex;
std::atomic<ShrinkGuard::Slot*> first_slot = nullptr;
struct sigaction earlier_action;
size_t page_size = 0;

// Returns whether `address` is guarded, and can now be read.
bool replace_with_zeros(const void* address) {
  for (ShrinkGuard::Slot* slot = first_slot; slot != nullptr; slot = slot->next) {
    const char* start = slot->start;
    const size_t size = slot->size;
    const size_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start);
    if (start == nullptr || offset >= size || start != slot->start) continue;
    slot->lost_pages = true;
    const size_t kept = offset / page_size * page_size;
    return mmap(const_cast<char*>(start) + kept, size - kept, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                0) != MAP_FAILED;
  }
  return false;
}

void on_bus_error(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const bool mended = info->si_code == BUS_ADRERR && replace_with_zeros(info->si_addr);
  errno = saved_errno;
  if (mended) return;
  if (earlier_action.sa_handler == SIG_DFL || earlier_action.sa_handler == SIG_IGN) {
    sigaction(signal, &earlier_action, nullptr);
    raise(signal);
  } else if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_action.sa_sigaction(signal, info, context);
  } else {
    earlier_action.sa_handler(signal);
  }
}

void install_handler() {
  page_size = sysconf(_SC_PAGESIZE);
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGBUS, &action, &earlier_action);
}

}  // namespace

ShrinkGuard::ShrinkGuard(std::string_view mapping) {
  const std::scoped_lock lock(slots_mutex);
  if (page_size == 0) install_handler();
  slot_ = first_slot;
  while (slot_ != nullptr && slot_->start != nullptr) slot_ = slot_->next;
  if (slot_ == nullptr) first_slot = slot_ = new Slot{.next = first_slot};
  slot_->lost_pages = false;
  slot_->size = mapping.size();
  slot_->start = mapping.data();
}

ShrinkGuard::~ShrinkGuard() { slot_->start = nullptr; }

bool ShrinkGuard::lost_pages() const { return slot_->lost_pages; }

}  // namespace rackgauge
