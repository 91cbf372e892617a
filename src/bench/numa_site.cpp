#include "bench/numa_site.h"

#include "base/memory_policy.h"
#include "transport/rdma/memory_options.h"

namespace rackgauge {

NumaSite::NumaSite(const Transport& transport, const LinkSpec& spec, const std::optional<Address>& control,
                   const NumaChoice& choice)
    : transport_(transport),
      spec_(spec),
      control_(control),
      choice_(choice),
      nodes_(spec.files),
      expected_node_(transport.numa_node(spec, control)) {}

std::optional<int> NumaSite::if_present(std::optional<int> node) const {
  return node && (nodes_.all().empty() || nodes_.has(*node)) ? node : std::nullopt;
}

std::optional<int> NumaSite::node_for_workers() const {
  return choice_.is_given() ? choice_.node : if_present(expected_node_);
}

// A socket's buffers are read and written only by the worker's CPU, so they are best beside the worker, wherever that
// is. A policy that the process was started with is the user's word too.
std::optional<int> NumaSite::node_for_memory() const {
  if (choice_.is_given()) return choice_.node;
  return transport_.capabilities.registers_memory && !has_memory_policy() ? node_for_workers() : std::nullopt;
}

EndNuma NumaSite::report(const Flow& inbound, const Flow& outbound) const {
  EndNuma end{.host_nodes = static_cast<unsigned>(nodes_.all().size()), .requested = choice_.text()};
  add_adapter(*(outbound.connections.empty() ? inbound : outbound).connections.front(), end);
  CpuList cpus;
  std::set<int> buffer_nodes;
  std::string failure;
  for (const Flow* flow : {&inbound, &outbound}) {
    cpus.insert(cpus.end(), flow->cpus.begin(), flow->cpus.end());
    buffer_nodes.insert(flow->buffer_nodes.begin(), flow->buffer_nodes.end());
    if (failure.empty()) failure = flow->why_no_buffer_nodes;
  }
  add_workers(cpus, end);
  if (rdma::own_memory(spec_.options).is_gpu()) {
    end.reasons.buffer_nodes = "the buffers are in a GPU's memory";
  } else if (!failure.empty() || buffer_nodes.empty()) {
    end.reasons.buffer_nodes = failure.empty() ? "the transport has no buffers" : failure;
  } else {
    end.buffer_nodes.emplace(buffer_nodes.begin(), buffer_nodes.end());
  }
  return end;
}

// While they connect, two ends whose adapters differ may agree on another one than this end expected.
void NumaSite::add_adapter(const Connection& connection, EndNuma& end) const {
  LinkSpec used = spec_;
  const LinkFacts facts = connection.facts();
  for (const auto& [name, value] : facts.entries) {
    if (name == "device" && transport_.capabilities.devices == DeviceKind::kAdapter)
      used.device = std::get<std::string>(value);
  }
  const bool may_differ = used.device != spec_.device && nodes_.all().size() > 1;
  const std::optional<int> named = may_differ ? transport_.numa_node(used, control_) : expected_node_;
  end.adapter_node = if_present(named);
  if (!transport_.capabilities.crosses_network()) {
    end.reasons.adapter_node = "the transport uses no adapter";
  } else if (!named) {
    end.reasons.adapter_node = "the device is virtual or on several nodes, or the firmware names no node for it";
  } else if (!end.adapter_node) {
    end.reasons.adapter_node = fmt::format("the device names node {}, which this host does not have", *named);
  }
}

void NumaSite::add_workers(const CpuList& cpus, EndNuma& end) const {
  std::set<int> found;
  for (const unsigned cpu : cpus) {
    const std::optional<int> node = nodes_.node_of(cpu);
    if (!node) end.reasons.worker_nodes = fmt::format("the kernel names no node for CPU {}", cpu);
    if (node) found.insert(*node);
    if (end.adapter_node && nodes_.is_far(*end.adapter_node, cpu)) ++end.far_workers;
  }
  if (cpus.empty()) end.reasons.worker_nodes = "no worker at this end takes part";
  if (end.reasons.worker_nodes.empty()) end.worker_nodes.emplace(found.begin(), found.end());
}

}  // namespace rackgauge
