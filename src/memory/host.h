// The host's own memory, and the kernel's limits on it.
#pragma once

#include <string>

#include "base/system_files.h"
#include "memory/buffer.h"

namespace rackgauge::memory {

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
