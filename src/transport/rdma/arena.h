#pragma once

#include "inventory/sysfs.h"
#include "memory/gpu.h"
#include "transport/rdma/memory_options.h"

namespace rackgauge::rdma {

// How an adapter gets at a GPU's memory.
struct GpuAccess {
  std::string registration = "peermem";    // That is, by its address, as if it were the host's.
  std::optional<inventory::Entry> device;  // What reads and writes it, in sysfs.
};

// A connection's buffers, which are all that it registers: one allocation, with an equal part for each QP.
class Arena {
 public:
  // The memory is resident, filled with the pattern, and on the GPU or else the NUMA node that `spec` names.
  Arena(const QueueLayout& layout, const LinkSpec& spec);

  // The start of a QP's part. Offsets in work requests count from here.
  std::byte* qp_memory(uint32_t qp) const { return start_ + qp * qp_bytes_; }
  memory::Buffer& buffer() const { return *buffer_; }
  // The same buffer if it is on a GPU; else null.
  const memory::GpuBuffer* gpu_buffer() const { return dynamic_cast<const memory::GpuBuffer*>(buffer_.get()); }
  const GpuAccess& gpu_access() const { return gpu_access_; }
  void set_gpu_access(GpuAccess access) { gpu_access_ = std::move(access); }

  // The memory regions to register: the whole arena as one, or one for each QP.
  uint32_t regions() const { return buffer_->size() / region_bytes_; }
  std::span<std::byte> region(uint32_t index) const { return {start_ + index * region_bytes_, region_bytes_}; }
  uint32_t region_index(uint32_t qp) const { return qp * qp_bytes_ / region_bytes_; }

  // Why the adapter would not register a region by its address, from errno.
  Error registration_error() const;

 private:
  void fill_with_pattern(uint64_t start, uint64_t length) const;

  SystemFiles files_;
  GpuAccess gpu_access_;
  uint64_t qp_bytes_;
  std::unique_ptr<memory::Buffer> buffer_;
  std::byte* start_;
  uint64_t region_bytes_;
};

}  // namespace rackgauge::rdma
