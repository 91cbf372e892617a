#pragma once

#include "transport/rdma/queue_layout.h"

namespace rackgauge::rdma {

// The options that say which memory a connection's buffers are in, and how it is registered.
std::span<const TransportOption> memory_options();

// A connection's buffers, which are all that it registers: one allocation, with an equal part for each QP.
class Arena {
 public:
  // The memory is resident, filled with the pattern, and on the NUMA node of `spec` if it has one.
  Arena(const QueueLayout& layout, const LinkSpec& spec);

  // The start of a QP's part. Offsets in work requests count from here.
  std::byte* qp_memory(uint32_t qp) const { return start_ + qp * qp_bytes_; }
  memory::Buffer& buffer() const { return *buffer_; }

  // The memory regions to register: the whole arena as one, or one for each QP.
  uint32_t regions() const { return buffer_->size() / region_bytes_; }
  std::span<std::byte> region(uint32_t index) const { return {start_ + index * region_bytes_, region_bytes_}; }
  uint32_t region_index(uint32_t qp) const { return qp * qp_bytes_ / region_bytes_; }

  // Why the adapter would not register a region, from errno.
  Error registration_error() const;

 private:
  void fill_with_pattern(uint64_t start, uint64_t length) const;

  uint64_t qp_bytes_;
  std::unique_ptr<memory::Buffer> buffer_;
  std::byte* start_;
  uint64_t region_bytes_;
};

}  // namespace rackgauge::rdma
