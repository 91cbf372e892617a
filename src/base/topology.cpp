#include "base/topology.h"

#include <fmt/core.h>
#include <hwloc.h>
#include <sched.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace rackgauge {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap empty_bitmap() { return {hwloc_bitmap_alloc(), hwloc_bitmap_free}; }

// In hwloc's logical order, which follows packages, caches and cores.
CpuList cpus_in(hwloc_topology_t topology, hwloc_const_cpuset_t set) {
  CpuList cpus;
  hwloc_obj_t unit = nullptr;
  while ((unit = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, unit)) != nullptr) {
    if (hwloc_bitmap_isset(set, unit->os_index) != 0) cpus.push_back(unit->os_index);
  }
  return cpus;
}

std::optional<unsigned> parse_cpu(std::string_view text) {
  unsigned cpu = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), cpu);
  if (error != std::errc() || end != text.end() || cpu >= kMaxCpus) return std::nullopt;
  return cpu;
}

}  // namespace

CpuList parse_cpu_list(std::string_view text) {
  CpuList cpus;
  for (const std::string_view piece : split(text, ',')) {
    const std::vector<std::string_view> ends = split(piece, '-');
    const std::optional<unsigned> first = parse_cpu(ends.front());
    const std::optional<unsigned> last = parse_cpu(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last || cpus.size() + *last - *first >= kMaxCpus) {
      throw usage_error(fmt::format("'{}' is not a list of CPUs below {}", text, kMaxCpus), "write it like 2 or 0-3,8");
    }
    for (unsigned cpu = *first; cpu <= *last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

std::string format_cpu_list(const CpuList& cpus) {
  const Bitmap set = empty_bitmap();
  for (const unsigned cpu : cpus) hwloc_bitmap_set(set.get(), cpu);
  std::string text(hwloc_bitmap_list_snprintf(nullptr, 0, set.get()), '\0');
  hwloc_bitmap_list_snprintf(text.data(), text.size() + 1, set.get());
  return text;
}

Topology::Topology() : hwloc_(nullptr, hwloc_topology_destroy) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw errno_error("cannot start hwloc");
  hwloc_.reset(topology);
  // The kernel's description is enough. hwloc's x86 back end would visit every CPU, busy ones too.
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  const Bitmap affinity = empty_bitmap();
  if (hwloc_topology_load(topology) != 0 || hwloc_get_cpubind(topology, affinity.get(), HWLOC_CPUBIND_THREAD) != 0) {
    throw errno_error("hwloc cannot read this machine's CPUs", "check that /sys is mounted");
  }
  available_ = cpus_in(topology, affinity.get());
  if (available_.empty()) throw Error("hwloc found no CPU that this process may use", "unset any HWLOC_ variables");
  std::ranges::reverse(available_);
}

CpuList Topology::permitted() const { return cpus_in(hwloc_.get(), hwloc_topology_get_allowed_cpuset(hwloc_.get())); }

unsigned Topology::core_of(unsigned cpu) const {
  hwloc_obj_t unit = hwloc_get_pu_obj_by_os_index(hwloc_.get(), cpu);
  hwloc_obj_t core = unit == nullptr ? nullptr : hwloc_get_ancestor_obj_by_type(hwloc_.get(), HWLOC_OBJ_CORE, unit);
  return core == nullptr ? cpu : hwloc_bitmap_first(core->cpuset);
}

void Topology::pin_this_thread(unsigned cpu) const {
  if (!bind_this_thread({cpu})) {
    throw errno_error(fmt::format("cannot pin a worker to CPU {}", cpu), "choose other CPUs with --cpus");
  }
}

void Topology::unpin_this_thread() const { bind_this_thread(available_); }

// Not through hwloc, which crashes if it cannot allocate. A new worker is where memory runs out.
bool Topology::bind_this_thread(const CpuList& cpus) const {
  std::array<cpu_set_t, kMaxCpus / CPU_SETSIZE> set{};
  for (const unsigned cpu : cpus) CPU_SET_S(cpu, sizeof set, set.data());
  // HWLOC_ variables can describe another machine, whose CPUs are not ours to run on.
  return hwloc_topology_is_thissystem(hwloc_.get()) == 0 || sched_setaffinity(0, sizeof set, set.data()) == 0;
}

}  // namespace rackgauge
