// Which machine this is, and whether it is a virtual machine or a laptop.
#include "check/node/registry.h"

namespace rackgauge::node {
namespace {

// The flags of the first CPU come within this.
constexpr size_t kFirstCpuBytes = 8192;

std::string hypervisor_of(Reader& in, const std::string& vendor, const std::string& product) {
  // A cloud's bare-metal machines have the vendor of its virtual ones.
  if (product.ends_with(".metal") || product.find(".metal-") != std::string::npos) return {};
  for (const char* name : {"QEMU", "KVM", "VMware", "VirtualBox", "Xen", "Amazon EC2", "Virtual Machine",
                           "Google Compute Engine", "OpenStack", "Cloud Hypervisor", "Parallels", "Bochs"}) {
    if (vendor.starts_with(name) || product.starts_with(name)) return name;
  }
  if (std::string type = in.text_if_any(in.sys + "hypervisor/type").value_or(""); !type.empty()) return type;
  const std::string cpu = in.bytes(in.proc + "cpuinfo", kFirstCpuBytes).value_or("");
  const bool has_flag = cpu.find(" hypervisor ") != std::string::npos || cpu.find(" hypervisor\n") != std::string::npos;
  return has_flag ? "unknown" : "";
}

}  // namespace

Identity probe_identity(Reader& in) {
  const auto dmi = [&](const char* file) { return in.text_if_any(in.sys + "class/dmi/id/" + file).value_or(""); };
  Identity identity{.name = in.text_if_any(in.proc + "sys/kernel/hostname").value_or(""),
                    .boot_id = in.text_if_any(in.proc + "sys/kernel/random/boot_id").value_or(""),
                    .serial = dmi("product_uuid"),
                    .product = dmi("product_name")};
  identity.hypervisor = hypervisor_of(in, dmi("sys_vendor"), identity.product);
  // SMBIOS's portable, laptop, notebook, sub-notebook, tablet, convertible and detachable.
  constexpr std::array kPortableChassis = {8, 9, 10, 14, 30, 31, 32};
  identity.is_portable = std::ranges::count(kPortableChassis, parse_number<int>(dmi("chassis_type"))) > 0 ||
                         in.exists(in.sys + "class/power_supply/BAT0");
  return identity;
}

}  // namespace rackgauge::node
