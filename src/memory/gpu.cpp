#include "memory/gpu.h"

#include <algorithm>

#include "base/units.h"
#include "memory/gpu_driver.h"

namespace rackgauge::memory {
namespace {

// A peer-memory module pins whole pages of the GPU, so a buffer must share none with another allocation.
constexpr size_t kGpuPageBytes = 64 * kKiB;

// The directory depends on the kernel's release.
constexpr auto kAmdPeermemFiles = std::to_array<std::string_view>(
    {"kernel/mm/memory_peers/amdkfd/version", "kernel/memory_peers/amdkfd/version", "memory_peers/amdkfd/version"});

size_t padding_to(uintptr_t value, size_t unit) { return -value % unit; }

}  // namespace

std::vector<Gpu> list_gpus(Kind kind) { return kind == Kind::kCuda ? cuda::list_gpus() : hip::list_gpus(); }

Gpu find_gpu(const Location& location) {
  std::string choices;
  for (const Gpu& gpu : list_gpus(location.kind)) {
    if (location.pci.empty() ? location.ordinal == gpu.ordinal : location.pci == gpu.pci) {
      if (gpu.memory_obstacle) throw Error(*gpu.memory_obstacle);
      return gpu;
    }
    choices += fmt::format("{}{} ({})", choices.empty() ? "" : ", ", gpu.label(), gpu.pci);
  }
  throw Error(fmt::format("there is no GPU {}", location.to_string()),
              fmt::format("choose from {}; {}_VISIBLE_DEVICES hides and renumbers GPUs", choices,
                          location.kind == Kind::kCuda ? "CUDA" : "HIP"));
}

std::optional<Error> missing_peermem(const Gpu& gpu, const SystemFiles& files) {
  if (gpu.peermem_obstacle) return gpu.peermem_obstacle;
  const bool is_nvidia = gpu.kind == Kind::kCuda;
  if (std::ranges::any_of(is_nvidia ? kNvidiaPeermemFiles : kAmdPeermemFiles,
                          [&](std::string_view file) { return !files.read_sys(file).empty(); }))
    return std::nullopt;
  if (is_nvidia) {
    return Error("the module nvidia-peermem is not loaded",
                 "run 'modprobe nvidia-peermem', which needs RDMA drivers with peer memory, such as DOCA-OFED's");
  }
  return Error("amdkfd is not among the kernel's memory_peers",
               "install ROCm's amdgpu-dkms after RDMA drivers with peer memory, such as DOCA-OFED's");
}

std::unique_ptr<GpuBuffer> GpuBuffer::allocate(const Gpu& gpu, const Request& request) {
  const size_t alignment = std::max(request.alignment, kGpuPageBytes);
  const size_t bytes = request.bytes + padding_to(request.bytes, kGpuPageBytes) + alignment;
  std::unique_ptr<GpuAllocation> allocation =
      gpu.kind == Kind::kCuda ? cuda::allocate(gpu.ordinal, bytes) : hip::allocate(gpu.ordinal, bytes);
  std::byte* const start =
      allocation->address() + padding_to(reinterpret_cast<uintptr_t>(allocation->address()), alignment);
  return std::make_unique<GpuBuffer>(gpu, std::move(allocation), std::span(start, request.bytes));
}

GpuBuffer::GpuBuffer(Gpu gpu, std::unique_ptr<GpuAllocation> allocation, std::span<std::byte> part)
    : Buffer(part, std::nullopt), gpu_(std::move(gpu)), allocation_(std::move(allocation)) {}

GpuBuffer::~GpuBuffer() = default;

void GpuBuffer::copy_in(size_t offset, std::span<const std::byte> from) {
  if (!from.empty()) allocation_->copy_in(address() + offset, from);
}

void GpuBuffer::copy_out(size_t offset, std::span<std::byte> to) const {
  if (!to.empty()) allocation_->copy_out(address() + offset, to);
}

Dmabuf GpuBuffer::export_dmabuf(std::span<const std::byte> range, bool pcie_mapping) const {
  if (gpu_.dmabuf_obstacle) throw Error(*gpu_.dmabuf_obstacle);
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t before = reinterpret_cast<uintptr_t>(range.data()) % page;
  const size_t length = before + range.size();
  Dmabuf exported =
      allocation_->export_dmabuf({range.data() - before, length + padding_to(length, page)}, pcie_mapping);
  exported.offset += before;
  return exported;
}

}  // namespace rackgauge::memory
