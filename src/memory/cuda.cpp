// NVIDIA's GPUs, through CUDA's driver API.

#include "base/environment.h"
#include "base/safe_text.h"
#include "base/units.h"
#include "memory/cuda_api.h"
#include "memory/gpu_driver.h"

namespace rackgauge::memory::cuda {
namespace {

constexpr int kFirstVersionWithPcieMapping = 12080;
constexpr const char* kOpenModulesRemedy =
    "install NVIDIA's open kernel modules, of release 515 or later, on a data-centre or workstation GPU";

const Api& api() {
  static const Api loaded = [] {
    const std::string named(environment("RACKGAUGE_CUDA_LIB"));
    return Api{SharedLibrary(named.empty() ? "libcuda.so.1" : named,
                             "install NVIDIA's driver, for CUDA 11 or later; give a container the GPUs (--gpus all); "
                             "or name the library in RACKGAUGE_CUDA_LIB")};
  }();
  return loaded;
}

const char* remedy_for(Result result) {
  switch (result) {
    case kOutOfMemory:
      return kGpuIsFullRemedy;
    case kStubLibrary:
      return "this libcuda is the toolkit's stub; install NVIDIA's driver, and take the stubs directory out of "
             "LD_LIBRARY_PATH";
    case kDeviceUnavailable:
      return "another process holds the GPU; see its compute mode in nvidia-smi";
    case kNoDevice:
      return "check that nvidia-smi lists a GPU, and that CUDA_VISIBLE_DEVICES does not hide it";
    case kSystemNotReady:
      return "on a host with NVSwitches, start nvidia-fabricmanager";
    case kDriverMismatch:
      return "libcuda and the kernel's module are of different releases; reload the module, or restart the host";
    default:
      return "see nvidia-smi, and look for Xid in dmesg";
  }
}

Error failure(Result result, std::string_view action, const char* remedy) {
  const char* name = nullptr;
  if (api().cuGetErrorName(result, &name) != kSuccess || name == nullptr) name = "error";
  return Error(fmt::format("CUDA cannot {}: {} ({})", action, name, static_cast<int>(result)), remedy);
}

void check(Result result, std::string_view action) {
  if (result != kSuccess) throw failure(result, action, remedy_for(result));
}

Device device_at(unsigned ordinal) {
  Device device = 0;
  check(api().cuDeviceGet(&device, static_cast<int>(ordinal)), "find the GPU");
  return device;
}

// None if the driver is too old to know the attribute.
std::optional<bool> has_attribute(Device device, DeviceAttribute attribute) {
  int value = 0;
  if (api().cuDeviceGetAttribute(&value, attribute, device) != kSuccess) return std::nullopt;
  return value != 0;
}

Gpu describe(unsigned ordinal) {
  const Device device = device_at(ordinal);
  std::array<char, 256> text{};
  Gpu gpu{.kind = Kind::kCuda, .ordinal = ordinal, .simulated = api().file.has("rackgauge_stand_in")};
  check(api().cuDeviceGetName(text.data(), text.size() - 1, device), "name the GPU");
  gpu.name = terminal_text(text.data());
  check(api().cuDeviceGetPCIBusId(text.data(), text.size() - 1, device), "report the GPU's PCI address");
  gpu.pci = normal_pci_address(text.data()).value_or("");
  if (has_attribute(device, kIntegrated) == true) {
    gpu.memory_obstacle = Error(fmt::format("{} is an integrated GPU, whose memory is the host's", gpu.label()),
                                "measure with host memory");
  }
  if (has_attribute(device, kGpuDirectRdma) == false) {
    gpu.peermem_obstacle =
        Error(fmt::format("{} has no GPUDirect RDMA", gpu.name), "use a data-centre or workstation GPU");
  }
  if (api().cuMemGetHandleForAddressRange == nullptr || has_attribute(device, kDmabufSupported) != true)
    gpu.dmabuf_obstacle = Error("NVIDIA's driver here exports no dma-buf", kOpenModulesRemedy);
  return gpu;
}

// A share in a GPU's primary context. With the last share the process lets go of the GPU, as an idle server should.
class PrimaryContext {
 public:
  explicit PrimaryContext(Device device) : device_(device) {
    check(api().cuDevicePrimaryCtxRetain(&context_, device), "make a context on the GPU");
  }
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;
  ~PrimaryContext() { api_.cuDevicePrimaryCtxRelease_v2(device_); }

  // Each thread has its own current context.
  Result make_current() const { return api_.cuCtxSetCurrent(context_); }

 private:
  const Api& api_ = api();
  Device device_;
  Context context_ = nullptr;
};

class Allocation final : public GpuAllocation {
 public:
  Allocation(unsigned ordinal, size_t bytes) : context_(device_at(ordinal)) {
    enter();
    check(api_.cuMemAlloc_v2(&address_, bytes), fmt::format("allocate {} on cuda:{}", format_size(bytes), ordinal));
  }
  ~Allocation() override {
    if (context_.make_current() == kSuccess) api_.cuMemFree_v2(address_);
  }

  // Without the attribute, a copy from the host may return before its bytes are on the GPU, where an adapter reads.
  void clear_and_synchronise(size_t bytes) const {
    const unsigned yes = 1;
    check(api_.cuPointerSetAttribute(&yes, kSyncMemoryOperations, address_), "make copies synchronous");
    check(api_.cuMemsetD8_v2(address_, 0, bytes), "clear the GPU's buffer");
  }

  // NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA gives addresses as integers.
  std::byte* address() const override { return reinterpret_cast<std::byte*>(address_); }

  void copy_in(std::byte* to, std::span<const std::byte> from) const override {
    enter();
    check(api_.cuMemcpyHtoD_v2(reinterpret_cast<uintptr_t>(to), from.data(), from.size()), "copy to the GPU");
  }

  void copy_out(const std::byte* from, std::span<std::byte> to) const override {
    enter();
    check(api_.cuMemcpyDtoH_v2(to.data(), reinterpret_cast<uintptr_t>(from), to.size()), "copy from the GPU");
  }

  Dmabuf export_dmabuf(std::span<const std::byte> pages, bool pcie_mapping) const override {
    int version = 0;
    check(api_.cuDriverGetVersion(&version), "report its version");
    if (pcie_mapping && version < kFirstVersionWithPcieMapping) {
      throw Error(fmt::format("the driver for CUDA {}.{} has no PCIe mapping", version / 1000, version % 1000 / 10),
                  "install a driver for CUDA 12.8 or later");
    }
    enter();
    int file = -1;
    const Result result =
        api_.cuMemGetHandleForAddressRange(&file, reinterpret_cast<uintptr_t>(pages.data()), pages.size(), kDmabufFile,
                                           pcie_mapping ? kPcieMappingFlag : 0);
    if (result == kSuccess) return {Fd(file)};
    if (result != kNotSupported) throw failure(result, "export a dma-buf", remedy_for(result));
    if (!pcie_mapping) throw failure(result, "export a dma-buf", kOpenModulesRemedy);
    throw failure(result, "export a dma-buf through BAR1", "do without the PCIe mapping, which this platform lacks");
  }

 private:
  void enter() const { check(context_.make_current(), "use the GPU's context"); }

  const Api& api_ = api();
  PrimaryContext context_;
  DevicePointer address_ = 0;
};

}  // namespace

std::vector<Gpu> list_gpus() {
  check(api().cuInit(0), "start");
  int count = 0;
  check(api().cuDeviceGetCount(&count), "count the GPUs");
  if (count <= 0) throw Error("CUDA sees no GPU", remedy_for(kNoDevice));
  std::vector<Gpu> gpus(count);
  for (unsigned ordinal = 0; ordinal < gpus.size(); ++ordinal) gpus[ordinal] = describe(ordinal);
  return gpus;
}

std::unique_ptr<GpuAllocation> allocate(unsigned ordinal, size_t bytes) {
  auto allocation = std::make_unique<Allocation>(ordinal, bytes);
  allocation->clear_and_synchronise(bytes);
  return allocation;
}

}  // namespace rackgauge::memory::cuda
