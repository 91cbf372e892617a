#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/fd.h"

namespace rackgauge {

// Owns page-aligned memory. Pages are placed on the NUMA node of the thread that touches them first.
class Mapping {
 public:
  // Zeroed and private. The first `resident` bytes are touched now, so that they never fault in a measurement.
  static Mapping anonymous(size_t bytes, size_t resident);
  static Mapping anonymous(size_t bytes) { return anonymous(bytes, bytes); }
  // Private, from the kernel's reserve of pages of that size, and not yet touched.
  static Mapping huge(size_t bytes, size_t page_size);
  // The start of a file, shared with whoever else maps it, and resident.
  static Mapping shared(const Fd& file, size_t bytes);

  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  // For pages that have not been touched yet. Returns whether the kernel agreed.
  bool prefer_numa_node(unsigned node) const;

  std::span<std::byte> bytes() const { return bytes_; }

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(bytes_.data());
  }

 private:
  explicit Mapping(std::span<std::byte> bytes);

  std::span<std::byte> bytes_;
};

// Lists the Mappings that its thread has made during its scope and still has. Every transport's buffers in host memory
// are Mappings, so this finds them whatever the transport. A thread has one at a time.
class MappingLog {
 public:
  MappingLog();
  MappingLog(const MappingLog&) = delete;
  MappingLog& operator=(const MappingLog&) = delete;
  ~MappingLog();

  const std::vector<std::span<std::byte>>& mappings() const { return mappings_; }

 private:
  std::vector<std::span<std::byte>> mappings_;
};

}  // namespace rackgauge
