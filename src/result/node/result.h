// What `check` read of a node, and what it concluded.
#pragma once

#include "result/envelope.h"
#include "result/judgement.h"
#include "result/node/adapter.h"
#include "result/node/amd.h"
#include "result/node/host.h"
#include "result/node/kernel_log.h"
#include "result/node/nvidia.h"

namespace rackgauge::node {

// Which machine this is.
struct Identity {
  std::string name;
  std::string boot_id;
  std::string serial;      // The firmware's UUID, which only root can read.
  std::string product;     // The firmware's name for the model.
  std::string hypervisor;  // Empty on bare metal.
  bool is_portable = false;
  RACKGAUGE_FIELDS(name, or_null(boot_id), or_null(serial), or_null(product), or_null(hypervisor), is_portable)
};

// What GPUDirect RDMA needs of the kernel.
struct GpuDirectSupport {
  std::optional<bool> has_peermem;  // None unless NVIDIA's module is loaded.
  bool has_dmabuf = false;          // NVIDIA's open module, on a kernel that lets an adapter import a dma-buf.
  bool has_smmu = false;            // Arm's IOMMU.
  RACKGAUGE_FIELDS(has_peermem, has_dmabuf, has_smmu)
};

struct Inventory {
  // Each is null if there is none.
  const PciFunction* function(std::string_view address) const;
  const Adapter* adapter(std::string_view name) const;

  // Whether it has an RDMA adapter on PCI, or GPUs and is no laptop. Only then do settings for speed matter.
  bool is_cluster_node() const;

  Identity identity;
  bool is_copy = false;  // Its /sys is a folder of files, and not a running kernel's.
  std::vector<Gpu> gpus;
  std::vector<Adapter> adapters;
  std::vector<PciFunction> pci;  // The GPUs and adapters, the bridges above them, and the empty ports of switches.
  GpuDirectSupport gpudirect;
  std::optional<NvidiaDriver> nvidia;
  std::vector<AmdGpu> amd_gpus;
  std::optional<KernelLog> kernel_log;
  HostState host;
  RACKGAUGE_FIELDS(identity, is_copy, gpus, adapters, pci, gpudirect, nvidia, amd_gpus, kernel_log, host)
};

// A file, a library or a log that should have been read, and was not.
struct Unread {
  std::string what;
  std::string reason;  // It follows `what`: "did not answer within 2.00 s".
  std::string remedy;
  std::vector<std::string> checks;  // Those that needed it.
  std::vector<std::string> subjects;
  bool is_whole_probe = false;  // Those checks then have nothing to judge.
  RACKGAUGE_FIELDS(what, reason, remedy, checks, subjects, if_set(is_whole_probe))
};

struct CheckOutcome {
  std::string name;
  std::optional<Outcome> outcome;  // None where the node has nothing that it applies to.
  std::string reason;              // Why there is none.
  RACKGAUGE_FIELDS(name, outcome, or_null(reason))
};

struct BaselineInfo {
  std::string file;
  std::string host;
  bool is_same_node = false;  // Only then are counters compared.
  std::optional<double> age_s;
  RACKGAUGE_FIELDS(file, host, is_same_node, age_s)
};

// What --slurm did.
struct SchedulerAction {
  std::string action;  // "drained", "updated" (the reason), "resumed", "none" or "failed".
  std::string detail;  // That in words, or why nothing was done.
  std::string node;    // Slurm's name for it.
  std::string state;   // Slurm's, before the action.
  std::string reason;  // Ours, if the node failed and is ours to drain.
  RACKGAUGE_FIELDS(action, detail, or_null(node), or_null(state), or_null(reason))
};

}  // namespace rackgauge::node

namespace rackgauge {

struct NodeResult : Envelope, Judgement {
  static constexpr std::string_view kName = "check";

  std::string outcome_reason;
  std::optional<int64_t> checked_unix_s;
  std::optional<node::BaselineInfo> baseline;
  std::vector<node::CheckOutcome> checks;
  std::vector<node::Unread> unread;
  std::optional<node::SchedulerAction> scheduler;
  node::Inventory inventory;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), inherited<Judgement>(*this), outcome_reason, checked_unix_s, baseline,
                   checks, unread, scheduler, inventory)
};

}  // namespace rackgauge
