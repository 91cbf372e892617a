// Clocks from the amdgpu driver's files in sysfs.
#include <set>

#include "base/system_files.h"
#include "rgp/clocks.h"
#include "rgp/limits.h"

namespace rackgauge::rgp {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMegahertz = 1'000'000;

// The number that `text` starts with; else 0.
uint64_t leading_number(std::string_view text) {
  return parse_number<uint64_t>(text.substr(0, text.find_first_not_of("0123456789"))).value_or(0);
}

std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) names.insert(entry.path().filename());
  return names;
}

// Levels read like "2: 900Mhz *". An idle card lists 0 among them, out of order, and the starred one is only what
// it runs at now.
uint64_t highest_level(std::string levels) {
  std::erase(levels, '\0');
  uint64_t highest = 0;
  for (const std::string_view line : split(levels, '\n')) {
    const uint64_t megahertz = leading_number(split(line, ':').back());
    if (megahertz <= limits::kMaxClockHz / kMegahertz) highest = std::max(highest, megahertz * kMegahertz);
  }
  return highest;
}

uint64_t clock_of_card(const SystemFiles& files, const std::string& card, ClockKind kind) {
  const fs::path device = fs::path("class/drm") / card / "device";
  const std::string vendor = files.read_sys(device / "vendor");
  if (!vendor.empty() && !vendor.starts_with("0x1002")) return 0;
  const bool shader = kind == ClockKind::kShader;
  if (const uint64_t hz = highest_level(files.read_sys(device / (shader ? "pp_dpm_sclk" : "pp_dpm_mclk")))) return hz;
  for (const std::string& sensor : names_in(files.sysfs / device / "hwmon")) {
    const uint64_t hz =
        leading_number(files.read_sys(device / "hwmon" / sensor / (shader ? "freq1_input" : "freq2_input")));
    if (hz >= limits::kMinClockHz && hz <= limits::kMaxClockHz) return hz;
  }
  return 0;
}

}  // namespace

uint64_t amdgpu_clock_hz(const fs::path& sysfs, std::optional<uint64_t> card, ClockKind kind) {
  const SystemFiles files{.sysfs = sysfs};
  if (card) return clock_of_card(files, "card" + std::to_string(*card), kind);
  // Both clocks come from one card. Names with a dash are connectors.
  for (const std::string& name : names_in(sysfs / "class/drm")) {
    if (!name.starts_with("card") || name.find('-') != std::string::npos) continue;
    if (clock_of_card(files, name, ClockKind::kShader) != 0 || clock_of_card(files, name, ClockKind::kMemory) != 0) {
      return clock_of_card(files, name, kind);
    }
  }
  return 0;
}

}  // namespace rackgauge::rgp
