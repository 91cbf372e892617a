#include "cpu/cpu_id.h"

#include <fmt/core.h>
#include <sys/auxv.h>

#include <array>

#include "base/arch.h"
#include "base/error.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "cpu/parsing.h"

namespace rackgauge::cpu {
namespace {

constexpr std::array<std::string_view, 3> kVendors = {"AuthenticAMD", "GenuineIntel", "HygonGenuine"};

constexpr unsigned bits(uint32_t word, int lowest, int count) { return (word >> lowest) & ((1U << count) - 1); }

CpuId ask_the_cpu() {
#if defined(__x86_64__)
  std::array<unsigned, 3> vendor{};
  unsigned signature = 0;
  unsigned unused = 0;
  __get_cpuid(0, &unused, vendor.data(), &vendor[2], &vendor[1]);
  __get_cpuid(1, &signature, &unused, &unused, &unused);
  return CpuId::from_signature(terminal_text(trim({reinterpret_cast<const char*>(vendor.data()), sizeof vendor})),
                               signature);
#else
  // The kernel answers this instruction for us, if it says so.
  uint64_t midr = 0;
  if ((getauxval(AT_HWCAP) & HWCAP_CPUID) != 0) asm volatile("mrs %0, midr_el1" : "=r"(midr));
  return CpuId::from_midr(midr);
#endif
}

enum Column { kVendor, kFamily, kModels, kSteppings, kUarch, kTable, kPerfTable, kLibpfmPmu, kProduct };

// No ranges at all stand for every value.
bool within(unsigned value, std::string_view ranges, int base) {
  return ranges.empty() || std::ranges::any_of(split_words(ranges), [&](std::string_view range) {
           const std::vector<std::string_view> ends = split(range, '-');
           return whole_number(ends.front(), base).value() <= value && value <= whole_number(ends.back(), base).value();
         });
}

}  // namespace

CpuId CpuId::from_signature(std::string vendor, uint32_t leaf1_eax) {
  CpuId id{std::move(vendor), bits(leaf1_eax, 8, 4), bits(leaf1_eax, 4, 4), bits(leaf1_eax, 0, 4)};
  if (id.family == 15) id.family += bits(leaf1_eax, 20, 8);
  if (id.family >= 6) id.model |= bits(leaf1_eax, 16, 4) << 4;
  return id;
}

CpuId CpuId::from_midr(uint32_t midr) {
  return {fmt::format("arm:0x{:02X}", bits(midr, 24, 8)), 0, bits(midr, 4, 12),
          bits(midr, 20, 4) << 4 | bits(midr, 0, 4), midr};
}

CpuId CpuId::parse(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '-');
  const auto number = [&](size_t index, int base, uint64_t highest) {
    const std::optional<uint64_t> value = index < parts.size() ? whole_number(parts[index], base) : std::nullopt;
    if (!value || *value > highest || parts.size() > 4 || parts.front().empty()) {
      throw usage_error(fmt::format("'{}' is not a CPU's id", terminal_text(text)),
                        "write vendor-family-model-stepping like AuthenticAMD-26-2-1 (the family in decimal, the rest "
                        "in hexadecimal), or an Arm MIDR like 0x410fd4f0");
    }
    return static_cast<unsigned>(*value);
  };
  if (to_lower(parts.front()).starts_with("0x") && parts.size() == 1) return from_midr(number(0, 16, UINT32_MAX));
  // perf writes the stepping in hexadecimal, but 10 to 15 can only be decimal.
  const bool decimal_stepping = parts.size() == 4 && parts[3].size() == 2 && parts[3].starts_with('1');
  const auto* known = std::ranges::find(kVendors, to_lower(parts.front()), to_lower);
  return {terminal_text(known == kVendors.end() ? parts.front() : *known), number(1, 10, 15 + 255), number(2, 16, 255),
          parts.size() == 3 ? 0 : number(3, decimal_stepping ? 10 : 16, 15)};
}

CpuId CpuId::read(const SystemFiles& files) {
  const std::optional<uint32_t> midr = read_midr(0, files);
  return midr ? from_midr(*midr) : ask_the_cpu();
}

std::string CpuId::to_string() const {
  return midr ? fmt::format("{:#010x}", *midr) : fmt::format("{}-{}-{:X}-{:X}", vendor, family, model, stepping);
}

bool CpuId::matches(const std::string& pattern) const {
  if (!midr) {
    return matches_whole(pattern, to_string()) ||
           matches_whole(pattern, fmt::format("{}-{}-{:X}", vendor, family, model));
  }
  const std::optional<uint64_t> number = whole_number(pattern, 16);
  if (!number) return false;
  const CpuId earliest = from_midr(*number);
  return earliest.vendor == vendor && earliest.model == model && earliest.stepping <= stepping;
}

std::optional<uint32_t> read_midr(unsigned cpu, const SystemFiles& files) {
  return whole_number(files.read_sys(fmt::format("devices/system/cpu/cpu{}/regs/identification/midr_el1", cpu)), 16);
}

Model Model::of(const CpuId& id) {
  for (const Fields& line : data_file("models.txt")) {
    if (line.at(kVendor) == id.vendor && within(id.family, line.at(kFamily), 10) &&
        within(id.model, line.at(kModels), 16) && within(id.stepping, line.at(kSteppings), 10)) {
      return {line.at(kUarch), line.at(kTable), line.at(kPerfTable), line.at(kLibpfmPmu), line.at(kProduct)};
    }
  }
  return {};
}

bool is_known_perf_table(std::string_view name) {
  return std::ranges::any_of(data_file("models.txt"), [&](const Fields& line) { return line.at(kPerfTable) == name; });
}

}  // namespace rackgauge::cpu
