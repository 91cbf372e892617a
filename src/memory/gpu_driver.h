// What gpu.cpp needs of each vendor's library. Every function throws an Error with a remedy.
#pragma once

#include "memory/gpu.h"

namespace rackgauge::memory {

// Zeroed memory on a GPU. Addresses are the GPU's, and each call works on any thread and is complete when it returns.
class GpuAllocation {
 public:
  GpuAllocation() = default;
  GpuAllocation(const GpuAllocation&) = delete;
  GpuAllocation& operator=(const GpuAllocation&) = delete;
  virtual ~GpuAllocation() = default;

  virtual std::byte* address() const = 0;
  virtual void copy_in(std::byte* to, std::span<const std::byte> from) const = 0;
  virtual void copy_out(const std::byte* from, std::span<std::byte> to) const = 0;
  // `pages` starts and ends on the host's pages.
  virtual Dmabuf export_dmabuf(std::span<const std::byte> pages, bool pcie_mapping) const = 0;
};

namespace cuda {
std::vector<Gpu> list_gpus();
std::unique_ptr<GpuAllocation> allocate(unsigned ordinal, size_t bytes);
}  // namespace cuda

namespace hip {
std::vector<Gpu> list_gpus();
std::unique_ptr<GpuAllocation> allocate(unsigned ordinal, size_t bytes);
}  // namespace hip

inline constexpr const char* kGpuIsFullRemedy = "use fewer threads or smaller messages, or stop other work on the GPU";

}  // namespace rackgauge::memory
