#include "base/mapping.h"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <bit>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "base/units.h"

namespace rackgauge {

Mapping::Mapping(size_t bytes, int flags, int fd) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
  if (start == MAP_FAILED) {
    throw errno_error(fmt::format("cannot map {} of memory", format_size(bytes)),
                      "use fewer threads or smaller messages, or raise the memory limit (ulimit -v)");
  }
  bytes_ = {static_cast<std::byte*>(start), bytes};
}

Mapping Mapping::anonymous(size_t bytes, size_t resident) {
  Mapping mapping(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1);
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
  std::vector<uint64_t> nodes(node / 64 + 1);
  nodes.back() = uint64_t{1} << node % 64;
  // The kernel reads one bit fewer than it is told.
  return syscall(SYS_mbind, bytes_.data(), bytes_.size(), MPOL_PREFERRED, nodes.data(), nodes.size() * 64 + 1, 0) == 0;
}

Mapping Mapping::shared(const Fd& file, size_t bytes) { return {bytes, MAP_SHARED | MAP_POPULATE, file.get()}; }

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

}  // namespace rackgauge
