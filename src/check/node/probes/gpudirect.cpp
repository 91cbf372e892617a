// What the kernel offers for GPUDirect RDMA.
#include "check/node/registry.h"
#include "memory/gpu.h"

namespace rackgauge::node {
namespace {

// Linux 5.12 first let an adapter import a dma-buf.
bool imports_dmabuf(const std::string& release) {
  const std::vector<std::string_view> parts = split(release, '.');
  if (parts.size() < 2) return false;
  return std::pair(parse_number<int>(parts[0]).value_or(0), parse_number<int>(parts[1]).value_or(0)) >=
         std::pair(5, 12);
}

}  // namespace

GpuDirectSupport probe_gpudirect(Reader& in) {
  GpuDirectSupport support;
  const std::vector<std::string> iommus = in.names_in(in.sys + "class/iommu/");
  support.has_smmu = std::ranges::any_of(iommus, [](const std::string& name) { return name.starts_with("smmu"); });
  if (!in.exists(in.sys + "module/nvidia")) return support;
  support.has_peermem = in.exists(in.sys + "module/nvidia_peermem") ||
                        std::ranges::any_of(memory::kNvidiaPeermemFiles, [&](std::string_view file) {
                          return in.exists(in.sys + std::string(file));
                        });
  const std::string driver = in.text(in.proc + "driver/nvidia/version").value_or("");
  support.has_dmabuf = driver.find("Open Kernel Module") != std::string::npos &&
                       imports_dmabuf(in.text(in.proc + "sys/kernel/osrelease").value_or(""));
  return support;
}

}  // namespace rackgauge::node
