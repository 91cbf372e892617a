#include <sched.h>

#include <thread>

#include "base/arch.h"
#include "base/safe_text.h"
#include "counting/listings.h"

namespace rackgauge::cpu {
namespace {

#if defined(__x86_64__)

using Registers = std::array<unsigned, 4>;
enum Register { kEax, kEbx, kEcx, kEdx };

Registers cpuid(unsigned leaf) {
  Registers registers{};
  __cpuid_count(leaf, 0, registers[kEax], registers[kEbx], registers[kEcx], registers[kEdx]);
  return registers;
}

std::string register_text(const Registers& registers, Register first) {
  return {reinterpret_cast<const char*>(&registers[first]), sizeof(unsigned) * (registers.size() - first)};
}

std::string tidy(const std::string& letters) { return terminal_text(trim(letters.substr(0, letters.find('\0')))); }

std::string read_brand() {
  constexpr unsigned kFirstLeaf = 0x80000002;
  if (__get_cpuid_max(0x80000000, nullptr) < kFirstLeaf + 2) return {};
  return tidy(register_text(cpuid(kFirstLeaf), kEax) + register_text(cpuid(kFirstLeaf + 1), kEax) +
              register_text(cpuid(kFirstLeaf + 2), kEax));
}

std::optional<std::string> read_hypervisor(const SystemFiles& /*files*/) {
  if (cpuid(1)[kEcx] >> 31 == 0) return "";
  const std::string name = tidy(register_text(cpuid(0x40000000), kEbx));
  return name.empty() ? "unnamed" : name;
}

// Each CPU knows only its own type, so a thread visits those that it may.
CpuList cpus_of_size(bool big, const CpuList& online) {
  constexpr unsigned kCoreTypeLeaf = 0x1a;
  CpuList found;
  if (__get_cpuid_max(0, nullptr) < kCoreTypeLeaf) return found;
  std::jthread([&] {
    for (const unsigned cpu : online) {
      cpu_set_t one{};
      CPU_SET(cpu, &one);
      if (sched_setaffinity(0, sizeof one, &one) == 0 && cpuid(kCoreTypeLeaf)[kEax] >> 24 == (big ? 0x40 : 0x20))
        found.push_back(cpu);
    }
  }).join();
  return found;
}

#else

std::string read_brand() { return {}; }

// No register says so, but the firmware's tables may.
std::optional<std::string> read_hypervisor(const SystemFiles& files) {
  const std::string product = terminal_text(files.read_sys("class/dmi/id/product_name"));
  return product.find("Virtual") == std::string::npos ? std::nullopt : std::optional(product);
}

CpuList cpus_of_size(bool /*big*/, const CpuList& /*online*/) { return {}; }

#endif

std::vector<CpuResult::CoreType> find_core_types(const CpuResult& cpu, const CpuList& online, std::span<const Pmu> pmus,
                                                 const SystemFiles& files) {
  const std::vector<std::string_view> uarchs = split(cpu.uarch, '+');
  std::vector<CpuResult::CoreType> types;
  for (const Pmu& pmu : pmus) {
    if (!pmu.is_core) continue;
    const CpuList& cpus = pmu.cpus.empty() ? online : pmu.cpus;
    types.push_back({cpu.uarch, format_cpu_list(cpus), pmu.name});
    const auto rank = static_cast<size_t>(std::ranges::find(kHybridPmus, pmu.name) - kHybridPmus.begin());
    if (rank < uarchs.size() && rank < kHybridPmus.size()) types.back().uarch = uarchs[rank];
    const std::optional<uint32_t> midr = cpus.empty() ? std::nullopt : read_midr(cpus.front(), files);
    if (midr && !cpu.assumed) types.back().uarch = Model::of(CpuId::from_midr(*midr)).uarch;
  }
  if (types.size() >= uarchs.size()) return types;

  // A hybrid without its PMUs, as in a virtual machine. CPUID tells two sizes of core apart, and no more.
  types.clear();
  for (const std::string_view uarch : uarchs) {
    CpuList cpus = uarchs.size() == 1 ? online : CpuList();
    if (!cpu.assumed && uarchs.size() == 2) cpus = cpus_of_size(types.empty(), online);
    types.push_back({std::string(uarch), format_cpu_list(cpus)});
  }
  return types;
}

}  // namespace

void identify(const CatalogSources& plan, CpuResult& result) {
  const CpuId id = plan.id ? *plan.id : CpuId::read(plan.files);
  const Model model = Model::of(id);
  result.cpuid = id.to_string();
  result.assumed = plan.id.has_value();
  result.vendor = id.vendor;
  if (!id.midr) result.family = id.family;
  result.model = id.model;
  result.stepping = id.stepping;
  result.uarch = model.uarch;
  result.product = model.product;
  result.builtin_table = model.table;
  result.perf_table = model.perf_table;
  if (!result.assumed) result.brand = read_brand();
  if (const std::optional<std::string> hypervisor = result.assumed ? std::nullopt : read_hypervisor(plan.files)) {
    result.is_virtual = !hypervisor->empty();
    result.hypervisor = *hypervisor;
  }
  Layout layout;
  std::vector<Pmu> pmus;
  const char* const reason = result.assumed ? "the CPU was named with --cpuid" : "the firmware does not report it";
  if (!result.is_virtual) result.reasons.emplace_back("virtual", reason);
  if (!result.assumed || plan.files.sysfs != SystemFiles().sysfs) {
    layout = Layout::read(plan.files);
    pmus = discover_pmus(plan.files);
    result.topology = {layout.online.size(), format_cpu_list(layout.online), layout.cores, layout.dies, layout.packages,
                       layout.numa_nodes};
    std::vector<CpuResult::Pmu>& rows = result.pmus.emplace();
    for (const Pmu& pmu : pmus) {
      rows.push_back({pmu.name, pmu.type, pmu.is_uncore ? "uncore" : "other", format_cpu_list(pmu.cpus)});
      if (pmu.is_core) rows.back().kind = "core";
    }
  } else {
    for (const char* key : {"topology", "pmus"}) result.reasons.emplace_back(key, reason);
  }
  if (id.midr) result.reasons.emplace_back("family", "Arm has none");
  result.core_types = find_core_types(result, layout.online, pmus, plan.files);
}

}  // namespace rackgauge::cpu
