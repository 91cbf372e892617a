#include "transport/rdma/arena.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <charconv>

#include "base/units.h"
#include "transport/content.h"

namespace rackgauge::rdma {
namespace {

Mapping map_buffers(uint64_t bytes, const LinkSpec& spec) {
  const std::string huge = spec.options.text("huge-pages");
  bytes += spec.options.number("align").value_or(0);
  if (huge.empty()) return Mapping::anonymous(bytes, 0);
  if (huge != "any") return Mapping::huge(bytes, parse_size(huge));
  const std::string memory = spec.files.read_proc("meminfo");
  constexpr std::string_view kLabel = "Hugepagesize:";
  const size_t label = memory.find(kLabel);
  if (label == std::string::npos) throw Error("this kernel has no huge pages", "do not ask for them");
  return Mapping::huge(bytes, std::stoull(memory.substr(label + kLabel.size())) * kKiB);
}

std::optional<int> numa_node_of(const SystemFiles& files, const std::filesystem::path& device) {
  const std::string text = files.read_sys(device / "device/numa_node");
  int node = -1;
  std::from_chars(text.data(), text.data() + text.size(), node);
  return node < 0 ? std::nullopt : std::optional(node);
}

}  // namespace

Arena::Arena(const Shape& shape, const LinkSpec& spec, const std::filesystem::path& device)
    : lane_bytes_(shape.lane_bytes()),
      mapping_(map_buffers(shape.lanes * lane_bytes_, spec)),
      bytes_(mapping_.bytes().subspan(
          -reinterpret_cast<uintptr_t>(mapping_.bytes().data()) % spec.options.number("align").value_or(1),
          shape.lanes * lane_bytes_)),
      region_bytes_(spec.options.has("region-per-queue") ? lane_bytes_ : bytes_.size()),
      numa_node_(numa_node_of(spec.files, device)) {
  if (numa_node_ && !mapping_.prefer_numa_node(*numa_node_)) numa_node_.reset();
  for (uint32_t index = 0; index < shape.lanes; ++index) {
    fill_content(Content::kPattern, 0, {lane(index), shape.area_bytes});
    fill_content(Content::kPattern, 0, {lane(index) + shape.area_bytes, lane_bytes_ - shape.area_bytes});
  }
}

Error Arena::registration_error() const {
  const int code = errno;
  const std::string limit = locked_memory_limit();
  const bool may_be_the_limit = limit != "unlimited" && (code == ENOMEM || code == EPERM || code == EAGAIN);
  return Error(fmt::format("cannot register {} bytes of buffers for each thread: {}; the locked-memory limit is {}",
                           bytes_.size(), errno_text(code), limit),
               may_be_the_limit ? kLockedMemoryRemedy : "use smaller messages or fewer queues, and see dmesg");
}

std::string locked_memory_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? "unlimited" : format_size(limit.rlim_cur);
}

}  // namespace rackgauge::rdma
