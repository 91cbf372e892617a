#include "fuzz/check_tree.h"

#include "base/json/codec.h"
#include "check/node/judge.h"
#include "check/node/registry.h"
#include "check/node/topology.h"
#include "view/text/node.h"

namespace rackgauge::fuzz {
namespace {

// The input has only files, so this adds the links through which sysfs lists its devices.
void link_devices(const std::filesystem::path& sys) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(sys / "devices", ignored)) {
    const std::string name = entry.path().filename();
    const std::string parent = entry.path().parent_path().filename();
    const std::filesystem::path list = inventory::is_pci_address(name)             ? sys / "bus/pci/devices"
                                       : parent == "infiniband" || parent == "net" ? sys / "class" / parent
                                                                                   : "";
    if (list.empty()) continue;
    std::filesystem::create_directories(list, ignored);
    std::filesystem::create_directory_symlink(entry.path(), list / name, ignored);
    if (const std::filesystem::path driver = entry.path() / "driver"; is_regular_file(driver, ignored)) {
      const std::string target = SystemFiles{.sysfs = entry.path()}.read_sys("driver");
      std::filesystem::remove(driver, ignored);
      std::filesystem::create_symlink(target, driver, ignored);
    }
  }
}

}  // namespace

NodeResult check_tree(const FileTree& tree, const NodeResult* baseline) {
  const node::CheckPlan plan{.files = tree.system()};
  link_devices(plan.files.sysfs);
  NodeResult result;
  result.inventory.is_copy = true;
  for (const node::Probe& probe : node::all_probes()) {
    node::Reader in(plan, result.inventory);
    in.purpose(probe.checks);
    probe.store(probe.read_as_json(in), result.inventory);
    result.unread.insert(result.unread.end(), in.unread().begin(), in.unread().end());
  }
  node::describe_topology(result.inventory);
  node::judge(result, baseline, {});

  const std::vector<std::string> codes = node::finding_codes();
  for (const Finding& finding : result.findings) {
    require(std::ranges::count(codes, finding.code) == 1, "each code can be waived");
    require(finding.severity != Severity::kError || result.outcome == Outcome::kFail, "an error fails the node");
  }
  require(result.unread.empty() || result.outcome != Outcome::kPass, "a node that was not read does not pass");
  require_json(to_json(result));
  Terminal terminal{.print = [](std::string_view) {}, .warn = [](std::string_view) {}};
  print(result, terminal);
  return result;
}

}  // namespace rackgauge::fuzz
