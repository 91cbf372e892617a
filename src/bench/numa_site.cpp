#include "bench/numa_site.h"

#include "base/memory_policy.h"

namespace rackgauge {

NumaSite::NumaSite(const Transport& transport, const LinkSpec& spec, const std::optional<Address>& control,
                   const NumaChoice& choice)
    : nodes_(spec.files),
      choice_(choice),
      adapter_accesses_buffers_(transport.capabilities.registers_memory),
      buffers_are_on_host_(spec.options.text("memory", "host") == "host"),
      adapter_node_(transport.numa_node(spec, control)) {
  if (!transport.capabilities.crosses_network()) {
    why_no_adapter_node_ = "the transport uses no adapter";
  } else if (!adapter_node_) {
    why_no_adapter_node_ = "the device is virtual or on several nodes, or the firmware names no node for it";
  } else if (!nodes_.all().empty() && !nodes_.has(*adapter_node_)) {
    why_no_adapter_node_ = fmt::format("the device names node {}, which this host does not have", *adapter_node_);
    adapter_node_.reset();
  }
}

std::optional<int> NumaSite::node_for_workers() const { return choice_.is_given() ? choice_.node : adapter_node_; }

// A socket's buffers are read and written only by the worker's CPU, so they are best beside the worker, wherever that
// is. A policy that the process was started with is the user's word too.
std::optional<int> NumaSite::node_for_memory() const {
  if (choice_.is_given()) return choice_.node;
  return adapter_accesses_buffers_ && !has_memory_policy() ? adapter_node_ : std::nullopt;
}

EndNuma NumaSite::report(const Flow& inbound, const Flow& outbound) const {
  EndNuma end{.host_nodes = static_cast<unsigned>(nodes_.all().size()),
              .requested = choice_.text(),
              .adapter_node = adapter_node_,
              .reasons = {.adapter_node = why_no_adapter_node_}};
  CpuList cpus;
  std::set<int> buffer_nodes;
  std::string failure;
  for (const Flow* flow : {&inbound, &outbound}) {
    cpus.insert(cpus.end(), flow->cpus.begin(), flow->cpus.end());
    buffer_nodes.insert(flow->buffer_nodes.begin(), flow->buffer_nodes.end());
    if (failure.empty()) failure = flow->why_no_buffer_nodes;
  }
  add_workers(cpus, end);
  if (!buffers_are_on_host_) {
    end.reasons.buffer_nodes = "the buffers are in a GPU's memory";
  } else if (!failure.empty() || buffer_nodes.empty()) {
    end.reasons.buffer_nodes = failure.empty() ? "the transport has no buffers" : failure;
  } else {
    end.buffer_nodes.emplace(buffer_nodes.begin(), buffer_nodes.end());
  }
  return end;
}

void NumaSite::add_workers(const CpuList& cpus, EndNuma& end) const {
  std::set<int> found;
  for (const unsigned cpu : cpus) {
    const std::optional<int> node = nodes_.node_of(cpu);
    if (!node) end.reasons.worker_nodes = fmt::format("the kernel names no node for CPU {}", cpu);
    if (node) found.insert(*node);
    if (adapter_node_ && nodes_.is_far(*adapter_node_, cpu)) ++end.far_workers;
  }
  if (cpus.empty()) end.reasons.worker_nodes = "no worker at this end takes part";
  if (end.reasons.worker_nodes.empty()) end.worker_nodes.emplace(found.begin(), found.end());
}

}  // namespace rackgauge
