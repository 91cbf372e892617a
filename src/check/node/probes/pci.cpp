// Finds the GPUs and adapters in the PCI tree, and reads them and the bridges between them and the root.
#include <set>

#include "check/node/registry.h"
#include "inventory/acs.h"

namespace rackgauge::node {
namespace {

// A PCI class and subclass.
constexpr uint64_t kEthernetClass = 0x0200;
constexpr uint64_t kInfinibandClass = 0x0207;
constexpr uint64_t kInfinibandBusClass = 0x0c06;
constexpr uint64_t kPciBridgeClass = 0x0604;
constexpr uint64_t kOtherBridgeClass = 0x0680;
constexpr uint64_t kAcceleratorClass = 0x1200;
constexpr uint64_t kOtherDisplayClass = 0x0380;
constexpr uint64_t kDisplayBaseClass = 0x03;

// AMD, NVIDIA, Huawei and Habana. Other vendors' accelerators include the NPUs of laptops.
constexpr auto kAcceleratorVendors = std::to_array<std::string_view>({kAmdVendor, kNvidiaVendor, "19e5", "1da3"});
// ATI's ES1000 and Rage XL, which draw the console of older servers.
constexpr auto kConsoleChips = std::to_array<std::string_view>({"1002:515e", "1002:4752"});
// An Ethernet adapter with fewer lanes, and no RDMA, is taken to be for management.
constexpr unsigned kFewestLanesOfAFastAdapter = 8;
constexpr size_t kSecondaryBusOffset = 0x19;
constexpr size_t kHeaderBytes = 64;

class PciTree {
 public:
  explicit PciTree(Reader& in) : in_(in) {}

  std::vector<PciFunction> read() {
    if (!in_.exists(in_.sys + "bus") && !in_.exists(in_.sys + "class") && !in_.exists(in_.sys + "devices"))
      in_.cannot_read(in_.sys, "does not look like /sys",
                      "give --sysfs the directory that holds bus, class and devices");
    for (const std::string& address : in_.names_in(in_.sys + "bus/pci/devices/")) locate(address);
    for (auto& [address, function] : all_) {
      if (function.role != PciRole::kOther && function.role != PciRole::kBridge) keep_branch(function);
    }
    keep_empty_ports();
    std::vector<PciFunction> functions;
    for (const std::string& address : kept_) {
      read_state(functions.emplace_back(std::move(all_.at(address))));
    }
    return functions;
  }

 private:
  std::string file_of(const PciFunction& function, std::string_view name) const {
    return fmt::format("{}bus/pci/devices/{}/{}", in_.sys, function.pci, name);
  }

  void read_id(PciFunction& function) {
    if (!function.id.empty()) return;
    in_.purpose({"devices"}, {function.pci});
    const std::optional<uint64_t> vendor = required_number(file_of(function, "vendor"));
    const std::optional<uint64_t> device = required_number(file_of(function, "device"));
    if (vendor) function.id = fmt::format("{:04x}:{:04x}", *vendor, device.value_or(0));
  }

  std::optional<uint64_t> required_number(const std::string& path) {
    const std::optional<uint64_t> number = in_.count(path);
    if (!number) in_.required_text(path);
    return number;
  }

  void locate(const std::string& address) {
    PciFunction function{.pci = address};
    in_.purpose({"devices"}, {address});
    // A function that has just been removed may still be listed.
    if (!in_.exists(file_of(function, ""))) return;
    // The link names each bridge above the function. To resolve it would take a system call for each.
    for (const std::string step : in_.link_target(in_.sys + "bus/pci/devices/" + address)) {
      if (step == address) break;
      // A root complex may itself be a function, as Intel's VMD is.
      if (step.starts_with("pci") && step.find(':') != std::string::npos) {
        function.host_bridge = step;
        function.parent.clear();
      }
      if (inventory::is_pci_address(step)) function.parent = step;
    }
    parents_.insert(function.parent);
    if (const std::optional<uint64_t> code = required_number(file_of(function, "class")))
      classify(function, *code >> 8);
    all_.emplace(address, std::move(function));
  }

  void classify(PciFunction& function, uint64_t kind) {
    if (kind == kPciBridgeClass) function.role = PciRole::kBridge;
    function.is_infiniband = kind == kInfinibandClass || kind == kInfinibandBusClass;
    const bool is_display = kind >> 8 == kDisplayBaseClass;
    const bool is_network = function.is_infiniband || kind == kEthernetClass;
    if (!is_display && !is_network && kind != kAcceleratorClass && kind != kOtherBridgeClass) return;
    // A virtual function has no link of its own, and comes and goes with its guests.
    if (in_.exists(file_of(function, "physfn"))) return;
    read_id(function);
    if (std::ranges::count(kConsoleChips, function.id) > 0) return;
    const std::string_view vendor = function.vendor();
    if (is_network) {
      in_.purpose({"pcie-links"}, {function.pci});
      if (function.is_infiniband || vendor == "15b3" || in_.exists(file_of(function, "infiniband")) ||
          (!is_asleep(function) && read_lanes(file_of(function, "max_link_width")) >= kFewestLanesOfAFastAdapter))
        function.role = PciRole::kAdapter;
    } else if (kind == kOtherBridgeClass) {
      if (vendor == kNvidiaVendor) function.role = PciRole::kNvSwitch;
    } else if (is_display ? vendor == kNvidiaVendor || vendor == kAmdVendor ||
                                (vendor == "8086" && kind == kOtherDisplayClass && !function.parent.empty())
                          : std::ranges::count(kAcceleratorVendors, vendor) > 0) {
      function.role = PciRole::kGpu;
    }
  }

  void keep_branch(PciFunction& leaf) {
    for (auto hop = all_.find(leaf.pci); hop != all_.end() && kept_.insert(hop->first).second;
         hop = all_.find(hop->second.parent))
      read_id(hop->second);
  }

  // An empty port may have lost its device, if ports of its model lead to GPUs or adapters. Root ports are left out,
  // since spare slots hang from them.
  void keep_empty_ports() {
    std::set<std::string> models;
    for (const std::string& address : kept_) models.insert(all_.at(address).id);
    for (auto& [address, function] : all_) {
      if (function.role != PciRole::kBridge || function.parent.empty() || parents_.contains(address)) continue;
      read_id(function);
      function.is_empty = true;
      if (models.contains(function.id)) keep_branch(function);
    }
  }

  bool is_asleep(const PciFunction& function) {
    return in_.text_if_any(file_of(function, "power/runtime_status")) == "suspended";
  }

  std::optional<unsigned> read_lanes(const std::string& path) {
    const std::optional<uint64_t> lanes = in_.count(path);
    // 63 is the field of a register that reads as all ones, and 255 the kernel's "unknown".
    if (!lanes || *lanes == 63 || *lanes == 255) return std::nullopt;
    constexpr std::array<uint64_t, 8> kWidths = {0, 1, 2, 4, 8, 12, 16, 32};
    if (std::ranges::count(kWidths, *lanes) > 0) return static_cast<unsigned>(*lanes);
    in_.damaged(path, std::to_string(*lanes));
    return std::nullopt;
  }

  // From "32.0 GT/s PCIe", or "8 GT/s" on old kernels.
  std::optional<double> read_speed(const std::string& path) {
    const std::optional<std::string> text = in_.text(path);
    if (!text || text->starts_with("Unknown")) return std::nullopt;
    const double speed = inventory::leading_number(*text);
    if (speed >= 2.5 && speed <= 1024 && text->find(" GT/s") != std::string::npos) return speed;
    in_.damaged(path, *text);
    return std::nullopt;
  }

  LinkMode read_mode(const PciFunction& function, const std::string& prefix) {
    return {read_speed(file_of(function, prefix + "_link_speed")),
            read_lanes(file_of(function, prefix + "_link_width"))};
  }

  void read_config(PciFunction& function) {
    const bool is_port = function.role == PciRole::kBridge && !function.is_empty;
    in_.purpose({is_port ? "acs" : "devices"}, {function.pci});
    const std::string config =
        in_.bytes(file_of(function, "config"), is_port ? inventory::kConfigSpaceBytes : kHeaderBytes).value_or("");
    if (config.size() < kHeaderBytes) return;
    function.answers = config.find_first_not_of('\xff') < kHeaderBytes;
    if (!function.answers) return;
    if (is_port) function.acs_redirects = inventory::acs_redirects(config);
    if (const auto bus = static_cast<uint8_t>(config[kSecondaryBusOffset]); function.is_empty && bus != 0)
      function.first_child = fmt::format("{}:{:02x}:00.0", function.pci.substr(0, function.pci.find(':')), bus);
  }

  // Each file has a line for each kind of error, and then their sum.
  void read_aer(PciFunction& function) {
    in_.purpose({"pcie-errors"}, {function.pci});
    for (const char* name : {"aer_dev_correctable", "aer_dev_nonfatal", "aer_dev_fatal"}) {
      const std::string path = file_of(function, name);
      const std::optional<std::string> text = in_.text(path);
      if (!text) continue;
      const size_t total = text->find(' ', text->find("TOTAL_ERR_"));
      const auto count = total == std::string::npos ? std::nullopt : parse_number<uint64_t>(trim(text->substr(total)));
      count ? void(function.aer[name] = *count) : in_.damaged(path, *text);
    }
  }

  void read_state(PciFunction& function) {
    in_.purpose({"devices"}, {function.pci});
    function.driver = in_.link_name(file_of(function, "driver"));
    const std::optional<int> node = parse_number<int>(in_.text_if_any(file_of(function, "numa_node")).value_or(""));
    if (node >= 0) function.numa_node = node;
    function.is_suspended = is_asleep(function);
    // The kernel puts an empty port to sleep, and waking that costs nothing.
    if (!function.is_suspended || function.is_empty) read_config(function);
    if (function.is_empty) return;
    read_aer(function);
    if (function.role != PciRole::kBridge) {
      in_.purpose({"iommu"}, {function.pci});
      function.iommu_domain = in_.text(file_of(function, "iommu_group/type")).value_or("");
    }
    if (function.is_suspended || !function.answers) return;
    in_.purpose({"pcie-links"}, {function.pci});
    function.link = read_mode(function, "current");
    function.most = read_mode(function, "max");
  }

  Reader& in_;
  std::map<std::string, PciFunction> all_;
  std::set<std::string> parents_;
  std::set<std::string> kept_;
};

}  // namespace

std::vector<PciFunction> probe_pci(Reader& in) { return PciTree(in).read(); }

}  // namespace rackgauge::node
