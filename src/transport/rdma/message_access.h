// Writes and reads messages for --verify. Memory that the CPU cannot touch goes through a copy in host memory.
#pragma once

#include "transport/rdma/arena.h"

namespace rackgauge::rdma {

class MessageAccess {
 public:
  MessageAccess(const Arena& arena, const QueueLayout& layout, uint32_t size)
      : buffer_(arena.buffer()),
        qp_bytes_(layout.qp_bytes()),
        size_(size),
        copy_(layout.verify && !buffer_.cpu_accessible() ? size : 0) {}

  // Calls make(bytes) to give the message at that offset of the QP's memory its content.
  template <typename Make>
  void write(uint32_t qp, uint64_t offset, Make make) {
    if (copy_.empty()) return make(in_place(qp, offset));
    make(std::span(copy_));
    buffer_.copy_in(qp * qp_bytes_ + offset, copy_);
  }

  // The bytes are valid until the next call.
  std::span<const std::byte> read(uint32_t qp, uint64_t offset) {
    if (copy_.empty()) return in_place(qp, offset);
    buffer_.copy_out(qp * qp_bytes_ + offset, copy_);
    return copy_;
  }

  // Throws unless the CPU can access the memory.
  std::span<std::byte> in_place(uint32_t qp, uint64_t offset) const {
    return buffer_.bytes().subspan(qp * qp_bytes_ + offset, size_);
  }

 private:
  memory::Buffer& buffer_;
  uint64_t qp_bytes_;
  uint32_t size_;
  std::vector<std::byte> copy_;
};

}  // namespace rackgauge::rdma
