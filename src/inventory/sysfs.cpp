#include "inventory/sysfs.h"

#include <dirent.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <memory>

#include "base/memory_policy.h"
#include "base/text.h"

namespace rackgauge::inventory {
namespace {

constexpr const char* kInterfaces = "class/net/";
constexpr const char* kRdmaAdapters = "class/infiniband/";
constexpr const char* kUbDevices = "class/ubcore/";

Entry entry_in(const std::string& folder, const std::string& name) { return {name, folder + name + '/'}; }

// Soft-RoCE on a VLAN on a bond of two ports is four deep.
constexpr unsigned kMostStackedDevices = 5;

std::optional<int> node_of_hardware(const Entry& device) {
  // A UnifiedBus entity gives its controller's ACPI proximity domain, as in "0x01". Linux numbers its nodes in the
  // order in which the firmware first names their domains, and does not publish that order. The numbers agree where the
  // firmware counts up from 0.
  if (const std::string domain = device.read("device/numa"); !domain.empty())
    return parse_number<int>(std::string_view(domain).substr(domain.starts_with("0x") ? 2 : 0), 16);
  // A virtio device or a subfunction lies below its PCI function, and has no such file of its own.
  const std::vector<Entry> path = device.has("device/numa_node") ? std::vector<Entry>() : device.pci_path();
  return parse_number<int>(path.empty() ? device.read("device/numa_node") : path.back().read("numa_node"));
}

// The interface of a Soft-RoCE adapter, or those that a VLAN, a bond or a bridge is made of.
std::vector<Entry> devices_below(const Entry& device) {
  const std::string root = std::filesystem::path(device.folder + "../../../").lexically_normal();
  const Sysfs sysfs(root, {});
  if (const std::string parent = device.read("parent"); !parent.empty()) return {sysfs.interface(parent)};
  constexpr std::string_view kLink = "lower_";
  std::vector<Entry> lower;
  for (const std::string& name : sysfs.names_in(device.folder)) {
    if (name.starts_with(kLink)) lower.push_back(sysfs.interface(name.substr(kLink.size())));
  }
  return lower;
}

std::optional<int> node_of_device(const Entry& device, unsigned depth) {
  if (const int node = node_of_hardware(device).value_or(-1); node >= 0 && node < kMaxNumaNodes) return node;
  std::optional<int> common;
  for (const Entry& lower : depth > 1 ? devices_below(device) : std::vector<Entry>()) {
    const std::optional<int> node = node_of_device(lower, depth - 1);
    if (!node || (common && node != common)) return std::nullopt;
    common = node;
  }
  return common;
}

bool is_file_system(const std::filesystem::path& folder, long magic) {
  struct statfs info {};
  return statfs(folder.c_str(), &info) == 0 && info.f_type == magic;
}

}  // namespace

std::string Entry::read(std::string_view file) const { return SystemFiles{.sysfs = folder}.read_sys(file); }

bool Entry::has(std::string_view file) const { return access(std::string(folder).append(file).c_str(), F_OK) == 0; }

// Sysfs nests each function's folder in its bridge's, and names it by its address, as in "0000:3b:00.0".
std::vector<Entry> Entry::pci_path() const {
  std::error_code ignored;
  std::vector<Entry> functions;
  std::filesystem::path walked;
  for (const std::string step : std::filesystem::canonical(has("device/.") ? folder + "device" : folder, ignored)) {
    walked /= step;
    if (is_pci_address(step)) functions.push_back({step, walked.string() + '/'});
  }
  return functions;
}

std::optional<int> Entry::numa_node() const { return node_of_device(*this, kMostStackedDevices); }

bool is_pci_address(std::string_view name) {
  return std::ranges::count(name, ':') == 2 && name.rfind('.') == name.size() - 2;
}

bool is_live_sysfs(const std::filesystem::path& folder) { return is_file_system(folder, SYSFS_MAGIC); }

bool is_live_procfs(const std::filesystem::path& folder) { return is_file_system(folder, PROC_SUPER_MAGIC); }

bool is_missing(int code) { return code == ENOENT || code == ENOTDIR || code == ENODEV || code == ESRCH; }

double leading_number(const std::string& text) { return std::max(std::strtod(text.c_str(), nullptr), 0.0); }

std::optional<double> link_megabits(std::string_view text) {
  const int32_t megabits = parse_number<int32_t>(text).value_or(0);
  return megabits > 0 && megabits != UINT16_MAX ? std::optional<double>(megabits) : std::nullopt;
}

std::vector<std::string> Sysfs::names_in(const std::string& folder, bool only_folders) const {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  if (!stream && on_error_ && !is_missing(errno)) on_error_(folder, errno);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is ours alone.
  for (const dirent* entry = nullptr; stream && (entry = readdir(stream.get())) != nullptr;) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != ".." && (!only_folders || entry->d_type != DT_REG)) names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

std::vector<Entry> Sysfs::list(const std::string& folder) const {
  std::vector<Entry> entries;
  for (const std::string& name : names_in(folder)) entries.push_back(entry_in(folder, name));
  return entries;
}

std::vector<Entry> Sysfs::list_numbered(const std::string& folder, std::string_view prefix) const {
  std::vector<Entry> entries;
  for (Entry& entry : list(folder)) {
    if (entry.name.starts_with(prefix) && parse_number<unsigned>(entry.name.substr(prefix.size())))
      entries.push_back({entry.name.substr(prefix.size()), std::move(entry.folder)});
  }
  return entries;
}

std::vector<Entry> Sysfs::interfaces() const { return list(root_ + kInterfaces); }
Entry Sysfs::interface(const std::string& name) const { return entry_in(root_ + kInterfaces, name); }
std::vector<Entry> Sysfs::bridge_members(const Entry& interface) const { return list(interface.folder + "brif/"); }
std::vector<Entry> Sysfs::interfaces_beside(const Entry& device) const { return list(device.folder + "device/net/"); }

std::vector<Entry> Sysfs::rdma_adapters() const { return list(root_ + kRdmaAdapters); }
Entry Sysfs::rdma_adapter(const std::string& name) const { return entry_in(root_ + kRdmaAdapters, name); }
std::vector<Entry> Sysfs::rdma_ports(const Entry& adapter) const { return list(adapter.folder + "ports/"); }

std::vector<Entry> Sysfs::ub_devices() const {
  std::vector<Entry> devices = list(root_ + kUbDevices);
  // The folder also holds the driver's own entry.
  std::erase_if(devices, [](const Entry& entry) { return entry.name == "ubcore"; });
  return devices;
}
Entry Sysfs::ub_device(const std::string& name) const { return entry_in(root_ + kUbDevices, name); }
std::vector<Entry> Sysfs::ub_ports(const Entry& device) const { return list_numbered(device.folder, "port"); }

std::vector<Entry> Sysfs::gpus() const {
  std::vector<Entry> cards = list_numbered(root_ + "class/drm/", "card");
  for (Entry& card : cards) card.name.insert(0, "card");
  return cards;
}

std::vector<Entry> Sysfs::pci_functions() const { return list(root_ + "bus/pci/devices/"); }

std::vector<Entry> Sysfs::numa_nodes() const { return list_numbered(root_ + "devices/system/node/", "node"); }

}  // namespace rackgauge::inventory
