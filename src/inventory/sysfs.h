// Where this host's adapters, GPUs, PCI functions and NUMA nodes are in sysfs. Listing them opens no file, so a sampler
// can afford to list them for each sample, and so follow hot-plugging.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "base/system_files.h"

namespace rackgauge::inventory {

// A device, a port or a NUMA node.
struct Entry {
  // The file's text without surrounding white space; empty if it cannot be read.
  std::string read(std::string_view file) const;
  bool has(std::string_view file) const;
  // A device's branch of the PCI tree: each function from the root port down to its own. Empty if it is not on PCI.
  std::vector<Entry> pci_path() const;
  // The NUMA node of the PCI function or UnifiedBus controller behind a device, if the firmware names one. A software
  // device has the node that all the devices below it have.
  std::optional<int> numa_node() const;

  std::string name;    // "mlx5_0" or "card1"; for a port or a NUMA node, its number.
  std::string folder;  // It ends in a slash.
};

// The number that starts a text such as "100 Gb/sec (4X EDR)" or "4: ACTIVE". 0 if there is none, and for the kernel's
// "unknown", which is -1.
double leading_number(const std::string& text);

// An interface's speed in Mbit/s, from the text of its file `speed`. A driver that does not know it writes 0 or -1, the
// latter also as an unsigned number of 16 or 32 bits.
std::optional<double> link_megabits(std::string_view text);

// Whether a folder's name is like "0000:3b:00.0".
bool is_pci_address(std::string_view name);

// Whether the folder is the running kernel's /sys or /proc, wherever it is mounted, and not a copy.
bool is_live_sysfs(const std::filesystem::path& folder);
bool is_live_procfs(const std::filesystem::path& folder);

// Whether an errno value says only that the file, its device or its process is not there.
bool is_missing(int code);

// Each list is sorted by name.
class Sysfs {
 public:
  // Hears of a folder that exists and cannot be listed, with errno.
  using OnError = std::function<void(const std::string& folder, int code)>;

  explicit Sysfs(const SystemFiles& files) : root_(files.sysfs.string() + '/') {}
  // `root` ends in a slash.
  Sysfs(std::string root, OnError on_error) : root_(std::move(root)), on_error_(std::move(on_error)) {}

  std::vector<std::string> names_in(const std::string& folder, bool only_folders = false) const;

  std::vector<Entry> interfaces() const;
  Entry interface(const std::string& name) const;
  std::vector<Entry> bridge_members(const Entry& interface) const;
  // The interfaces on the same PCI function as the device.
  std::vector<Entry> interfaces_beside(const Entry& device) const;

  std::vector<Entry> rdma_adapters() const;
  Entry rdma_adapter(const std::string& name) const;
  std::vector<Entry> rdma_ports(const Entry& adapter) const;

  std::vector<Entry> ub_devices() const;
  Entry ub_device(const std::string& name) const;
  std::vector<Entry> ub_ports(const Entry& device) const;

  // The DRM cards of any vendor, without their connectors and render nodes.
  std::vector<Entry> gpus() const;
  // Each is named by its address, such as "0000:3b:00.0".
  std::vector<Entry> pci_functions() const;
  std::vector<Entry> numa_nodes() const;

 private:
  std::vector<Entry> list(const std::string& folder) const;
  // The entries that are named by the prefix and a number. They are given the number as their name.
  std::vector<Entry> list_numbered(const std::string& folder, std::string_view prefix) const;

  std::string root_;
  OnError on_error_;
};

}  // namespace rackgauge::inventory
