#include "sources/jobs/gpu_ids.h"

namespace rackgauge::sources {
namespace {

std::optional<unsigned> number_with_prefix(std::string_view prefix, std::string_view text) {
  return parse_number<unsigned>(digits_after(prefix, text));
}

// Only KFD, the driver's compute interface, says which GPU a partition belongs to.
std::map<unsigned, std::string> read_kfd_addresses(ScrapeContext& in) {
  const std::string nodes = in.sys + "class/kfd/kfd/topology/nodes/";
  std::map<unsigned, std::string> pci_by_render_minor;
  for (const std::string& node : in.names_in(nodes)) {
    const std::string_view properties = in.text(nodes, node, "/properties");
    const auto property = [&](std::string_view name) {
      return parse_number<unsigned>(trim(line_after(name, properties)));
    };
    const std::optional<unsigned> minor = property("drm_render_minor");
    const std::optional<unsigned> domain = property("domain");
    const std::optional<unsigned> location = property("location_id");
    // The location's last three bits are the partition's number, in place of the PCI function's.
    if (minor && domain && location)
      pci_by_render_minor[*minor] =
          fmt::format("{:04x}:{:02x}:{:02x}.0", *domain, *location >> 8 & 0xff, *location >> 3 & 0x1f);
  }
  return pci_by_render_minor;
}

}  // namespace

std::optional<NvidiaDeviceId> NvidiaDeviceId::parse(std::string_view resource, std::string_view id) {
  // NVIDIA's DRA driver: "gpu-3" or "gpu-3-mig-1g10gb-19-0".
  if (resource == "gpu.nvidia.com") {
    const std::optional<unsigned> minor = number_with_prefix("gpu-", id.substr(0, id.find("-mig-")));
    return minor ? std::optional(NvidiaDeviceId{.minor = minor}) : std::nullopt;
  }
  // Resources may be renamed, but their domain stays.
  if (!resource.starts_with("nvidia.com/")) return std::nullopt;
  // What follows a colon or a slash names a part of the GPU: a replica in "GPU-…::2" and "nvidia0/vgpu2", and a MIG
  // device in "MIG-GPU-…/1/0", "nvidia0/gi1" and "0:1".
  const std::string_view whole = id.substr(0, id.find_first_of(":/"));
  if (whole.starts_with("MIG-GPU-")) return NvidiaDeviceId{.uuid = whole.substr(std::string_view("MIG-").size())};
  if (whole.starts_with("GPU-") || whole.starts_with("MIG-")) return NvidiaDeviceId{.uuid = whole};
  if (const std::optional<unsigned> minor = number_with_prefix("nvidia", whole)) return NvidiaDeviceId{.minor = minor};
  // NVIDIA's network adapters share the domain, and have PCI addresses or plain numbers for ids.
  const bool is_gpu = resource == "nvidia.com/gpu" || resource.starts_with("nvidia.com/gpu.") ||
                      resource.starts_with("nvidia.com/mig-");
  const std::optional<unsigned> index = parse_number<unsigned>(whole);
  return is_gpu && index && !inventory::is_pci_address(id) ? std::optional(NvidiaDeviceId{.index = index})
                                                           : std::nullopt;
}

std::optional<size_t> NvidiaDeviceId::find_in(std::span<const NvidiaIdentity> gpus) const {
  for (size_t place = 0; place < gpus.size(); ++place) {
    const NvidiaIdentity& gpu = gpus[place];
    const bool has_uuid = !uuid.empty() && (gpu.uuid == uuid || std::ranges::count(gpu.mig_uuids, uuid) > 0);
    if (has_uuid || (minor && gpu.minor == minor) || (index == place && !gpu.may_have_moved)) return place;
  }
  return std::nullopt;
}

bool AmdCards::is_amd_resource(std::string_view resource) {
  // A partitioned GPU may be offered under its mode's name, such as "amd.com/cpx_nps4".
  return resource == "gpu.amd.com" || resource == "amd.com/gpu" ||
         (resource.starts_with("amd.com/") && resource.find("_nps") != std::string_view::npos);
}

AmdCards::AmdCards(ScrapeContext& in) : in_(in) {
  for (const inventory::Entry& card : in.devices().gpus()) {
    std::error_code ignored;
    std::string pci = std::filesystem::read_symlink(card.folder + "device", ignored).filename();
    if (inventory::is_pci_address(pci)) cards_.push_back({card.name, std::move(pci)});
  }
}

const AmdCard* AmdCards::find(std::string_view id) {
  // The device plug-in gives a GPU's address, and for its further partitions their platform devices.
  if (inventory::is_pci_address(id)) return find_by(&AmdCard::pci, id);
  if (!digits_after("amdgpu_xcp_", id).empty()) {
    for (const std::string& node : in_.names_in(in_.sys, "devices/platform/", id, "/drm")) {
      if (node.starts_with("renderD")) return find_by_render_node(digits_after("renderD", node));
    }
    return nullptr;
  }
  // The DRA driver: "gpu-1-128" is card1, with the render node 128.
  if (take_until(id, '-') != "gpu") return nullptr;
  const AmdCard* const card = find_by(&AmdCard::name, fmt::format("card{}", take_until(id, '-')));
  return card != nullptr ? card : find_by_render_node(id);
}

const AmdCard* AmdCards::find_by(std::string AmdCard::*key, std::string_view value) const {
  const auto found = std::ranges::find(cards_, value, key);
  return found == cards_.end() ? nullptr : &*found;
}

const AmdCard* AmdCards::find_by_render_node(std::string_view minor) {
  const std::optional<unsigned> number = parse_number<unsigned>(minor);
  if (!number) return nullptr;
  if (!pci_by_render_minor_) pci_by_render_minor_ = read_kfd_addresses(in_);
  const auto found = pci_by_render_minor_->find(*number);
  return found == pci_by_render_minor_->end() ? nullptr : find_by(&AmdCard::pci, found->second);
}

}  // namespace rackgauge::sources
