// A made-up /proc and /sys, through the sources to the agent's outputs. A vertical tab starts the files that differ
// in the next sample.
#include <algorithm>

#include "agent/outputs/history.h"
#include "agent/outputs/json_line.h"
#include "bench/explain/kernel_counters.h"
#include "cpu/layout.h"
#include "fuzz/file_tree.h"
#include "fuzz/targets.h"
#include "inventory/acs.h"
#include "inventory/numa_nodes.h"
#include "inventory/route.h"
#include "inventory/sysfs.h"
#include "rgp/clocks.h"
#include "rgp/limits.h"
#include "sources/registry.h"
#include "transport/registry.h"
#include "transport/verbs/port_choice.h"

namespace rackgauge::fuzz {
namespace {

using sources::Sample;

// These ask the real kernel or a driver. driver_replies.cpp has the drivers.
constexpr auto kNotOnlyFiles =
    std::to_array<std::string_view>({"identity", "pmu", "ethtool", "ub", "nvidia", "pods", "systemd"});

void read_as_other_commands_do(const SystemFiles& files) {
  const CountedEnd end{.files = files, .cpus = {0}, .transport = find_transport("verbs")};
  KernelCounters(end).read(ThreadRegistry());
  const inventory::NumaNodes nodes(files);
  const inventory::Sysfs sysfs(files);
  for (const auto& devices : {sysfs.interfaces(), sysfs.rdma_adapters(), sysfs.ub_devices()}) {
    for (const inventory::Entry& device : devices) nodes.is_far(device.numa_node().value_or(0), 0);
  }
  for (const inventory::Entry& adapter : inventory::Sysfs(files).rdma_adapters())
    verbs::shortlist(verbs::read_candidates(adapter, std::nullopt), {});
  accepts([&] { cpu::Layout::read(files); });
  require(rgp::amdgpu_clock_hz(files.sysfs, std::nullopt, rgp::ClockKind::kShader) <= rgp::limits::kMaxClockHz,
          "a clock is within the limit");
}

}  // namespace

void system_text(std::string_view input) {
  // The same bytes, as replies of rtnetlink.
  inventory::drops_of_root_qdisc(input, inventory::interface_of_route(input).value_or(1));
  // And as a PCI function's configuration space.
  inventory::acs_redirects(input);
  const FileTree tree(sources::take_until(input, '\v'));
  read_as_other_commands_do(tree.system());
  // A mount point may lead out of the tree, so only the list of mounts is read, and no filesystem is asked.
  const sources::Settings settings{.files = tree.system(), .rootfs = tree.path(), .without_mounts = {"*"}};
  std::vector<std::unique_ptr<sources::Collector>> collectors;
  for (const sources::SourceInfo& info : sources::all_sources()) {
    if (std::ranges::count(kNotOnlyFiles, info.name) == 0)
      collectors.push_back(std::make_unique<sources::Collector>(info, settings));
  }

  agent::DynologKeys keys;
  agent::History history;
  history.reserve(16 * kKiB);
  const auto sample_all = [&](Nanos time) {
    agent::SampleBatch batch;
    for (const auto& collector : collectors) {
      Sample sample = collector->collect();
      sample.monotonic_ns = time;
      require_prometheus_text(sample);
      if (sample.state != SourceState::kAbsent) batch.push_back(std::make_shared<Sample>(std::move(sample)));
    }
    if (batch.empty()) return;
    require_json(agent::json_line(batch, {}, &keys));
    history.add(batch);
  };
  sample_all(kSecond);
  if (!input.empty()) {
    tree.add(input);
    sample_all(2 * kSecond);
  }
  for (agent::History::Cursor cursor = history.snapshot(); !cursor.next().empty();) continue;
}

}  // namespace rackgauge::fuzz
