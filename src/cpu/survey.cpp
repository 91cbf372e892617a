#include "cpu/survey.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <map>
#include <thread>

#include "base/arch.h"
#include "base/safe_text.h"
#include "base/text.h"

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

std::vector<CoreType> find_core_types(const Survey& survey, const SystemFiles& files) {
  const std::vector<std::string_view> uarchs = split(survey.model.uarch, '+');
  const CpuList online = survey.layout ? survey.layout->online : CpuList();
  const std::vector<Pmu> pmus = survey.pmus.value_or(std::vector<Pmu>());
  std::vector<CoreType> types;
  for (const Pmu& pmu : pmus) {
    if (!pmu.is_core) continue;
    CoreType& type =
        types.emplace_back(CoreType{std::string(survey.model.uarch), pmu.cpus.empty() ? online : pmu.cpus, pmu.name});
    const auto rank = static_cast<size_t>(std::ranges::find(kHybridPmus, pmu.name) - kHybridPmus.begin());
    if (rank < uarchs.size() && rank < kHybridPmus.size()) type.uarch = uarchs[rank];
    const std::optional<uint32_t> midr = type.cpus.empty() ? std::nullopt : read_midr(type.cpus.front(), files);
    if (midr && !survey.assumed) type.uarch = Model::of(CpuId::from_midr(*midr)).uarch;
  }
  if (types.size() >= uarchs.size()) return types;

  types.clear();
  for (const std::string_view uarch : uarchs) {
    // The CPU tells two sizes apart, and no more.
    const bool can_ask = !survey.assumed && uarchs.size() == 2;
    types.push_back({std::string(uarch), uarchs.size() == 1 ? online
                                         : can_ask          ? cpus_of_size(types.empty(), online)
                                                            : CpuList()});
  }
  return types;
}

}  // namespace

Survey Survey::take(const SystemFiles& files, const std::optional<CpuId>& assumed) {
  Survey survey{.id = assumed ? *assumed : CpuId::read(files), .assumed = assumed.has_value()};
  survey.model = Model::of(survey.id);
  if (!assumed) {
    survey.brand = read_brand();
    survey.hypervisor = read_hypervisor(files);
  }
  if (!assumed || files.sysfs != SystemFiles().sysfs) {
    survey.layout = Layout::read(files);
    survey.pmus = discover_pmus(files);
  }
  survey.core_types = find_core_types(survey, files);
  return survey;
}

}  // namespace rackgauge::cpu
