// perftest's flags for where an end's buffers are: on a GPU, in huge pages, or on a NUMA node.
#include "compat/translation.h"
#include "memory/location.h"

namespace rackgauge::compat {
namespace {

std::string parse_bus_id(std::string_view text) {
  if (const std::optional<std::string> address = memory::normal_pci_address(trim(text))) return *address;
  throw usage_error(fmt::format("'{}' is not a PCI address", text), "write it like 0000:19:00.0");
}

// The flag that chooses the GPU; empty for host memory.
std::string_view gpu_flag(const Translation& line) {
  // perftest takes the address if it has a number too.
  for (const char* name : {"use_cuda_bus_id", "use_cuda", "use_rocm"}) {
    if (line.has(name)) return name;
  }
  return {};
}

void check_gpu_flags(const Translation& line) {
  line.refuse_together("use_cuda", "use_rocm");
  line.refuse_together("use_cuda_bus_id", "use_rocm");
  if (!line.has("use_cuda_bus_id")) {
    for (const char* name : {"use_cuda_dmabuf", "cuda_mem_type"}) line.refuse_without(name, "use_cuda");
  }
  for (const char* name : {"use_cuda_pcie_mapping", "use_data_direct"}) line.refuse_without(name, "use_cuda_dmabuf");
  line.refuse_without("use_rocm_dmabuf", "use_rocm");
  if (line.get("cuda_mem_type", parse_count).value_or(0) != 0)
    line.refuse("cuda_mem_type", "can only be 0, the GPU's own memory", "the other kinds may be the host's pages");
}

void read_gpu(Translation& line, std::string_view name) {
  if (line.is_in_software()) {
    line.refuse(name, "needs an adapter, since a software transport would measure host memory",
                "name one with -d, or leave this out");
  }
  if (line.kind.name == "write_lat" && !line.has("write_with_imm")) {
    line.refuse(name, "does not go with write latency, in which the CPU watches the buffer",
                "add --write_with_imm at both ends, or use ib_send_lat");
  }
  const bool is_by_address = name == "use_cuda_bus_id";
  if (is_by_address) line.leave_unapplied("use_cuda", "--use_cuda_bus_id names the GPU");
  line.name_in_messages("--memory", name);
  line.tune("memory",
            fmt::format("{}:{}", name == "use_rocm" ? "rocm" : "cuda",
                        is_by_address ? *line.get(name, parse_bus_id)
                                      : std::to_string(*line.get(name, parsers::count(0, UINT16_MAX).parse))));
  if (line.has("use_cuda_dmabuf") || line.has("use_rocm_dmabuf")) line.tune("gpu-registration", "dmabuf");
  line.leave_unapplied("use_hugepages", "the buffers are on a GPU");
}

// As in perftest, an inline size is harmless as long as no message fits it.
void forbid_inline(Translation& line) {
  const uint64_t bytes = line.get("inline_size", parse_size).value_or(0);
  if (bytes >= line.bench.sizes.front())
    line.refuse("inline_size", "would have the CPU copy messages, and it cannot read GPU memory");
  if (bytes > 0) line.leave_unapplied("inline_size", "the buffers are on a GPU");
  line.tune("inline", 0);
}

void read_numa_node(Translation& line) {
  line.refuse_together("numa_node", "pin_cores");
  if (line.has("disable_numa")) {
    line.leave_unapplied("numa_node", "--disable_numa is given too");
    line.tune("numa-node", "any");
  } else if (const std::optional<uint64_t> node = line.get("numa_node", parse_count)) {
    line.tune("numa-node", *node);
  }
}

}  // namespace

void read_perftest_memory(Translation& line) {
  read_numa_node(line);
  check_gpu_flags(line);
  if (const std::string_view name = gpu_flag(line); !name.empty()) {
    read_gpu(line, name);
    return forbid_inline(line);
  }
  if (line.has("use_hugepages")) line.tune("huge-pages", "any");
  if (!line.kind.carries_payload_out() && line.get("inline_size", parse_size).value_or(0) > 0)
    line.refuse("inline_size", "is for writes and sends");
  line.choose_inline(line.kind.latency ? std::nullopt : std::optional<uint64_t>(0));
}

}  // namespace rackgauge::compat
