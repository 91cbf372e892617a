// Buffers in a GPU's own memory. The vendor's library is loaded when a GPU is first asked for. CUDA does not work in a
// process that is forked after that.
#pragma once

#include "base/fd.h"
#include "memory/buffer.h"
#include "memory/location.h"

namespace rackgauge::memory {

// In /sys. One of them is there while a module lets adapters register an NVIDIA GPU's memory.
inline constexpr auto kNvidiaPeermemFiles =
    std::to_array<std::string_view>({"module/nvidia_peermem/version", "kernel/mm/memory_peers/nv_mem/version",
                                     "kernel/mm/memory_peers/nv_mem_nc/version"});

struct Gpu {
  // "cuda:0".
  std::string label() const { return Location{kind, ordinal}.to_string(); }

  Kind kind = Kind::kCuda;
  unsigned ordinal = 0;
  std::string name;
  std::string pci;
  bool simulated = false;                 // A stand-in library took the driver's place.
  std::optional<Error> memory_obstacle;   // Why it has no memory to give an adapter.
  std::optional<Error> peermem_obstacle;  // Why its driver cannot serve a peer-memory module.
  std::optional<Error> dmabuf_obstacle;   // Why its driver cannot export a dma-buf.
};

// The GPUs that this process may use. Throws if the library or the driver is missing, or there is no GPU.
std::vector<Gpu> list_gpus(Kind kind);
// Throws, and names the choices, if there is no such GPU or its memory cannot be used.
Gpu find_gpu(const Location& location);

// Why an adapter may not be able to register the GPU's memory by its address: none if the kernel shows a peer-memory
// module. Some kernels do not show theirs, so only a registration that fails is proof.
std::optional<Error> missing_peermem(const Gpu& gpu, const SystemFiles& files);

// A range of GPU memory, exported for another driver to map.
struct Dmabuf {
  Fd file;
  uint64_t offset = 0;  // Of the range's first byte.
};

class GpuAllocation;

// The CPU cannot access it. Any thread may copy in and out, and a copy throws if the driver fails.
class GpuBuffer final : public Buffer {
 public:
  // Of the request, only the size and the alignment apply.
  static std::unique_ptr<GpuBuffer> allocate(const Gpu& gpu, const Request& request);

  GpuBuffer(Gpu gpu, std::unique_ptr<GpuAllocation> allocation, std::span<std::byte> part);
  ~GpuBuffer() override;

  const Gpu& gpu() const { return gpu_; }
  bool cpu_accessible() const override { return false; }
  void copy_in(size_t offset, std::span<const std::byte> from) override;
  void copy_out(size_t offset, std::span<std::byte> to) const override;

  // With `pcie_mapping`, the importer reaches the range through BAR1 even where the GPU has a link to the CPU's memory.
  Dmabuf export_dmabuf(std::span<const std::byte> range, bool pcie_mapping) const;

 private:
  Gpu gpu_;
  std::unique_ptr<GpuAllocation> allocation_;
};

}  // namespace rackgauge::memory
