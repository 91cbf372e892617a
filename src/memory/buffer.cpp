#include "memory/buffer.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/mapping.h"
#include "base/units.h"

namespace rackgauge::memory {
namespace {

class HostBuffer final : public Buffer {
 public:
  HostBuffer(Mapping mapping, std::span<std::byte> part, std::optional<int> node)
      : Buffer(part, node), mapping_(std::move(mapping)) {}

  bool cpu_accessible() const override { return true; }
  void copy_in(size_t offset, std::span<const std::byte> from) override {
    std::copy(from.begin(), from.end(), address() + offset);
  }
  void copy_out(size_t offset, std::span<std::byte> to) const override {
    std::copy_n(address() + offset, to.size(), to.begin());
  }

 private:
  Mapping mapping_;
};

}  // namespace

std::span<std::byte> Buffer::bytes() const {
  if (cpu_accessible()) return bytes_;
  throw usage_error("this run works on its buffers with the CPU, which cannot access their memory", "use host memory");
}

std::unique_ptr<Buffer> allocate_on_host(const Request& request) {
  const size_t mapped = request.bytes + request.alignment;
  Mapping mapping =
      request.huge_page_bytes == 0 ? Mapping::anonymous(mapped, 0) : Mapping::huge(mapped, request.huge_page_bytes);
  const size_t padding = -reinterpret_cast<uintptr_t>(mapping.bytes().data()) % std::max<size_t>(request.alignment, 1);
  const std::span<std::byte> part = mapping.bytes().subspan(padding, request.bytes);
  const bool placed = request.numa_node && mapping.prefer_numa_node(*request.numa_node);
  if (request.prefault) std::memset(part.data(), 0, part.size());
  return std::make_unique<HostBuffer>(std::move(mapping), part, placed ? request.numa_node : std::nullopt);
}

size_t default_huge_page_bytes(const SystemFiles& files) {
  const std::string meminfo = files.read_proc("meminfo");
  constexpr std::string_view kLabel = "Hugepagesize:";
  const size_t label = meminfo.find(kLabel);
  if (label == std::string::npos) throw Error("this kernel has no huge pages", "run without huge pages");
  return std::stoull(meminfo.substr(label + kLabel.size())) * kKiB;
}

std::string locked_memory_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? "unlimited" : format_size(limit.rlim_cur);
}

}  // namespace rackgauge::memory
