#pragma once

#include <optional>

#include "base/mapping.h"
#include "transport/rdma/shape.h"

namespace rackgauge::rdma {

// A connection's buffers, which are all that it registers. Offsets count from the start of a lane.
class Arena {
 public:
  // Resident, and on the adapter's NUMA node if sysfs names one in the folder `device`.
  Arena(const Shape& shape, const LinkSpec& spec, const std::filesystem::path& device);

  std::byte* lane(uint32_t lane) const { return bytes_.data() + lane * lane_bytes_; }

  // What is registered: everything as one region, or each lane as its own.
  uint32_t regions() const { return bytes_.size() / region_bytes_; }
  std::span<std::byte> region(uint32_t index) const { return bytes_.subspan(index * region_bytes_, region_bytes_); }
  uint32_t region_of(uint32_t lane) const { return lane * lane_bytes_ / region_bytes_; }

  std::optional<int> numa_node() const { return numa_node_; }
  // Why the adapter would not register a region, from errno.
  Error registration_error() const;

 private:
  uint64_t lane_bytes_;
  Mapping mapping_;
  std::span<std::byte> bytes_;
  uint64_t region_bytes_;
  std::optional<int> numa_node_;
};

// "8 MiB" or "unlimited".
std::string locked_memory_limit();
inline constexpr const char* kLockedMemoryRemedy =
    "raise the locked-memory limit: 'ulimit -l unlimited', memlock in /etc/security/limits.conf, or LimitMEMLOCK "
    "in a systemd unit";

}  // namespace rackgauge::rdma
