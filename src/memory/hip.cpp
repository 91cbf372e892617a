// AMD's GPUs, through HIP's runtime.

#include "base/environment.h"
#include "base/safe_text.h"
#include "base/units.h"
#include "memory/gpu_driver.h"
#include "memory/hip_api.h"

namespace rackgauge::memory::hip {
namespace {

constexpr const char* kInstallRemedy = "install ROCm's HIP runtime, or name its library in RACKGAUGE_HIP_LIB";

// Each major release of ROCm has its own soname, and not every installation is on the loader's path.
SharedLibrary open_library() {
  const std::string named(environment("RACKGAUGE_HIP_LIB"));
  if (!named.empty()) return {named, kInstallRemedy};
  for (const char* name :
       {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "/opt/rocm/lib/libamdhip64.so"}) {
    try {
      return {name, kInstallRemedy};
    } catch (const Error&) {
      // The last attempt gives the message.
    }
  }
  return {"libamdhip64.so", kInstallRemedy};
}

const Api& api() {
  static const Api loaded{open_library()};
  return loaded;
}

const char* remedy_for(Result result) {
  if (result == kOutOfMemory) return kGpuIsFullRemedy;
  if (result == kNoDevice || result == kInvalidDevice || result == kInsufficientDriver) {
    return "load amdgpu; check that you may open /dev/kfd and /dev/dri/renderD* (the group render), and that "
           "HIP_VISIBLE_DEVICES hides no GPU";
  }
  return "see rocminfo and dmesg";
}

void check(Result result, std::string_view action) {
  if (result == kSuccess) return;
  const char* const name = api().hipGetErrorName(result);
  throw Error(fmt::format("HIP cannot {}: {} ({})", action, name == nullptr ? "error" : name, static_cast<int>(result)),
              remedy_for(result));
}

Gpu describe(int device) {
  std::array<char, 256> text{};
  Gpu gpu{
      .kind = Kind::kRocm, .ordinal = static_cast<unsigned>(device), .simulated = api().file.has("rackgauge_stand_in")};
  check(api().hipDeviceGetName(text.data(), text.size() - 1, device), "name the GPU");
  gpu.name = terminal_text(text.data());
  check(api().hipDeviceGetPCIBusId(text.data(), text.size() - 1, device), "report the GPU's PCI address");
  gpu.pci = normal_pci_address(text.data()).value_or("");
  if (api().hsa_amd_portable_export_dmabuf == nullptr)
    gpu.dmabuf_obstacle = Error("this ROCm lacks hsa_amd_portable_export_dmabuf", "install ROCm 6 or later");
  return gpu;
}

class Allocation final : public GpuAllocation {
 public:
  Allocation(unsigned ordinal, size_t bytes) : device_(static_cast<int>(ordinal)) {
    enter();
    check(api_.hipMalloc(&address_, bytes), fmt::format("allocate {} on rocm:{}", format_size(bytes), ordinal));
  }
  ~Allocation() override { api_.hipFree(address_); }

  void clear(size_t bytes) const {
    check(api_.hipMemset(address_, 0, bytes), "clear the GPU's buffer");
    finish();
  }

  std::byte* address() const override { return static_cast<std::byte*>(address_); }

  void copy_in(std::byte* to, std::span<const std::byte> from) const override {
    enter();
    check(api_.hipMemcpy(to, from.data(), from.size(), kHostToDevice), "copy to the GPU");
    finish();
  }

  void copy_out(const std::byte* from, std::span<std::byte> to) const override {
    enter();
    check(api_.hipMemcpy(to.data(), from, to.size(), kDeviceToHost), "copy from the GPU");
  }

  // The dma-buf may begin before the range, at the start of the driver's own block.
  Dmabuf export_dmabuf(std::span<const std::byte> pages, bool /*pcie_mapping*/) const override {
    int file = -1;
    uint64_t offset = 0;
    const HsaStatus status = api_.hsa_amd_portable_export_dmabuf(pages.data(), pages.size(), &file, &offset);
    if (status == kHsaSuccess) return {Fd(file), offset};
    throw Error(fmt::format("HSA cannot export a dma-buf: status {:#x}", static_cast<int>(status)),
                "install the amdgpu driver of this ROCm, on a kernel with CONFIG_DMABUF_MOVE_NOTIFY and "
                "CONFIG_PCI_P2PDMA");
  }

 private:
  // Each thread has its own current device.
  void enter() const { check(api_.hipSetDevice(device_), "use the GPU"); }
  // A call that writes to the GPU may return before the bytes are there.
  void finish() const { check(api_.hipDeviceSynchronize(), "wait for the GPU"); }

  const Api& api_ = api();
  int device_;
  void* address_ = nullptr;
};

}  // namespace

std::vector<Gpu> list_gpus() {
  int count = 0;
  check(api().hipGetDeviceCount(&count), "count the GPUs");
  if (count <= 0) throw Error("HIP sees no GPU", remedy_for(kNoDevice));
  std::vector<Gpu> gpus(count);
  for (int device = 0; device < count; ++device) gpus[device] = describe(device);
  return gpus;
}

std::unique_ptr<GpuAllocation> allocate(unsigned ordinal, size_t bytes) {
  auto allocation = std::make_unique<Allocation>(ordinal, bytes);
  allocation->clear(bytes);
  return allocation;
}

}  // namespace rackgauge::memory::hip
