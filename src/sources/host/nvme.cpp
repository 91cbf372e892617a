#include "sources/registry.h"
#include "sources/rows.h"

namespace rackgauge::sources {
namespace {

// A block device's size is in these, whatever its own blocks are.
constexpr double kSectorBytes = 512;

void read_nvme_namespace(const std::string& folder, std::string_view device, std::string_view id, bool may_ask,
                         ScrapeContext& in) {
  const std::initializer_list<Label> labels = {{"device", device}, {"nsid", id}};
  const std::string_view path_state = in.text_if_any(folder, "ana_state");
  in.add({"node_nvme_namespace_info", kGauge, "The state of the path to each namespace"},
         {{"ana_state", path_state.empty() ? "unknown" : path_state}, {"device", device}, {"nsid", id}}, 1);
  // node_exporter's size and capacity take the sectors for the namespace's own blocks, so these have another name.
  in.add({"rackgauge_nvme_namespace_size_bytes", kGauge, "The size of each namespace"}, labels,
         scaled(in.number(folder, "size"), kSectorBytes));
  const std::optional<double> block_bytes = in.number(folder, "queue/logical_block_size");
  in.add({"node_nvme_namespace_logical_block_size_bytes", kGauge, "The size of its blocks"}, labels, block_bytes);
  if (!block_bytes || !may_ask) return;
  in.add({"node_nvme_namespace_used_bytes", kGauge, "The part that is allocated"}, labels,
         scaled(to_number(in.text_if_any(folder, "nuse")), *block_bytes));
}

}  // namespace

void read_nvme(ScrapeContext& in) {
  for (const std::string& device : in.names_in(in.sys, "class/nvme")) {
    const std::string folder = fmt::format("{}class/nvme/{}/", in.sys, device);
    const std::string state(in.text(folder, "state"));
    InfoLabels()
        .read(folder,
              {{"cntlid", "cntlid"}, {"firmware_revision", "firmware_rev"}, {"model", "model"}, {"serial", "serial"}},
              in)
        .set("device", device)
        .set("state", state)
        .add_to({"node_nvme_info", kGauge, "What each NVMe controller is, and its state"}, in);
    // Reading `nuse` sends the drive a command.
    const bool may_ask = state == "live" && !is_suspended(in, folder, "device/");
    // A namespace is a block device below its controller: "nvme0n1", or with multipathing "nvme0c0n1".
    for (const std::string& entry : in.folders_in(folder)) {
      if (!in.exists(folder, entry, "/queue")) continue;
      // The number in its name is the kernel's own, and need not be its id.
      std::string id(in.text_if_any(folder, entry, "/nsid"));
      if (id.empty()) id = entry.substr(entry.rfind('n') + 1);
      read_nvme_namespace(folder + entry + '/', device, id, may_ask, in);
    }
  }
}

}  // namespace rackgauge::sources
