// The memory that payloads are sent from and received into. Transports allocate it only through a Provider, so that
// they do not depend on which kind of memory it is.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "base/system_files.h"

namespace rackgauge::memory {

struct Request {
  size_t bytes = 0;
  size_t alignment = 0;          // A power of two. A buffer is always aligned to a page.
  size_t huge_page_bytes = 0;    // 0 for ordinary pages.
  std::optional<int> numa_node;  // A preference. Without one, pages are local to the thread that touches them first.
  // Whether to touch every page now, so that none faults in a measurement. A caller that fills the buffer need not.
  bool prefault = true;
};

// Zeroed memory, which is freed with this object.
class Buffer {
 public:
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  // What an adapter registers. The CPU may dereference it only if cpu_accessible().
  std::byte* address() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }
  // The requested node, if the request was granted.
  std::optional<int> numa_node() const { return numa_node_; }

  virtual bool cpu_accessible() const = 0;
  // For a caller that reads and writes in place. Throws a usage error unless cpu_accessible().
  std::span<std::byte> bytes() const;

  // These work on any memory, and are complete when they return.
  virtual void copy_in(size_t offset, std::span<const std::byte> from) = 0;
  virtual void copy_out(size_t offset, std::span<std::byte> to) const = 0;

 protected:
  Buffer(std::span<std::byte> bytes, std::optional<int> node) : bytes_(bytes), numa_node_(node) {}

 private:
  std::span<std::byte> bytes_;
  std::optional<int> numa_node_;
};

// Allocates one kind of memory. Throws, with a remedy, if there is not enough.
using Provider = std::unique_ptr<Buffer> (*)(const Request& request);

// The Provider of host memory.
std::unique_ptr<Buffer> allocate_on_host(const Request& request);

// Throws if the kernel has no huge pages.
size_t default_huge_page_bytes(const SystemFiles& files);

// RLIMIT_MEMLOCK, which bounds what an adapter may register: "8 MiB" or "unlimited".
std::string locked_memory_limit();
inline constexpr const char* kLockedMemoryRemedy =
    "raise the locked-memory limit: 'ulimit -l unlimited', memlock in /etc/security/limits.conf, or LimitMEMLOCK "
    "in a systemd unit";

}  // namespace rackgauge::memory
