#include "base/mapping.h"

#include <sys/mman.h>

#include <bit>
#include <cstring>

#include "base/error.h"
#include "base/memory_policy.h"
#include "base/units.h"

namespace rackgauge {
namespace {

// Those of the thread's MappingLog, if it has one.
thread_local std::vector<std::span<std::byte>>* logged_mappings = nullptr;

std::span<std::byte> map_or_throw(size_t bytes, int flags, int fd) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
  if (start == MAP_FAILED) {
    throw errno_error(fmt::format("cannot map {} of memory", format_size(bytes)),
                      "use fewer threads or smaller messages, or raise the memory limit (ulimit -v)");
  }
  return {static_cast<std::byte*>(start), bytes};
}

}  // namespace

MappingLog::MappingLog() { logged_mappings = &mappings_; }

MappingLog::~MappingLog() { logged_mappings = nullptr; }

Mapping::Mapping(std::span<std::byte> bytes) : bytes_(bytes) {
  if (logged_mappings != nullptr) logged_mappings->push_back(bytes);
}

Mapping Mapping::anonymous(size_t bytes, size_t resident) {
  Mapping mapping(map_or_throw(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1));
  std::memset(mapping.bytes_.data(), 0, resident);
  return mapping;
}

Mapping Mapping::huge(size_t bytes, size_t page_size) {
  const size_t pages = (bytes + page_size - 1) / page_size;
  void* start = mmap(nullptr, pages * page_size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | std::countr_zero(page_size) << MAP_HUGE_SHIFT, -1, 0);
  if (start == MAP_FAILED) {
    throw errno_error(
        fmt::format("cannot get {} huge pages of {} for a thread", pages, format_size(page_size)),
        fmt::format("reserve them in /sys/kernel/mm/hugepages/hugepages-{}kB/nr_hugepages", page_size / kKiB));
  }
  return Mapping({static_cast<std::byte*>(start), pages * page_size});
}

bool Mapping::prefer_numa_node(unsigned node) const {
  return rackgauge::prefer_numa_node(bytes_, static_cast<int>(node));
}

Mapping Mapping::shared(const Fd& file, size_t bytes) {
  return Mapping(map_or_throw(bytes, MAP_SHARED | MAP_POPULATE, file.get()));
}

Mapping::~Mapping() {
  if (bytes_.empty()) return;
  if (logged_mappings != nullptr)
    std::erase_if(*logged_mappings, [&](std::span<std::byte> logged) { return logged.data() == bytes_.data(); });
  munmap(bytes_.data(), bytes_.size());
}

}  // namespace rackgauge
