#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

constexpr auto kAmdgpuFiles = std::to_array<Named<MetricFamily>>({
    {"gpu_busy_percent", {"node_drm_gpu_busy_percent", kGauge, "Share of the time that the GPU was busy"}},
    {"mem_info_vram_total", {"node_drm_memory_vram_size_bytes", kGauge, "The GPU's memory"}},
    {"mem_info_vram_used", {"node_drm_memory_vram_used_bytes", kGauge, "The part that is in use"}},
    {"mem_info_gtt_total", {"node_drm_memory_gtt_size_bytes", kGauge, "Host memory that the GPU may map"}},
    {"mem_info_gtt_used", {"node_drm_memory_gtt_used_bytes", kGauge, "The part that is mapped"}},
    {"pcie_replay_count", {"rackgauge_amdgpu_pcie_replays_total", kCounter, "PCIe packets that had to be sent again"}},
});

// From lines like "2: 900Mhz *". An idle card may mark a level of 0 MHz, even on two lines.
std::optional<double> starred_level(std::string_view levels) {
  while (!levels.empty()) {
    std::string_view line = take_line(levels);
    if (line.find('*') == std::string_view::npos) continue;
    take_until(line, ':');
    const std::string_view level = take_word(line);
    const std::optional<double> megahertz = to_number(level.substr(0, level.find_first_not_of("0123456789")));
    if (megahertz > 0) return scaled(megahertz, 1e6);
  }
  return std::nullopt;
}

void read_card(const std::string& name, const std::string& device, ScrapeContext& in) {
  if (in.text(device, "vendor") != "0x1002") return;
  const bool sleeps = is_suspended(in, device);
  in.add({"rackgauge_amdgpu_awake", kGauge, "1 if the card is awake; 0 while it is suspended, and so is not read"},
         {{"card", name}}, sleeps ? 0 : 1);
  if (sleeps) return;
  // A figure that the card lacks may still have a file, which fails when it is read.
  const auto number = [&](std::string_view file) { return to_number(in.text_if_any(device, file)); };
  const auto add_clock = [&](std::string_view clock, const std::string& sensor_file, std::string_view levels_file) {
    std::optional<double> hertz = number(sensor_file);
    if (hertz <= 0) hertz = starred_level(in.text_if_any(device, levels_file));
    const std::initializer_list<Label> labels = {{"card", name}, {"clock", clock}};
    in.add({"rackgauge_amdgpu_clock_hertz", kGauge, "The frequency of each of the card's clocks, if it is known"},
           labels, hertz);
    in.add({"rackgauge_amdgpu_clock_known", kGauge, "0 if the card does not report this clock, or reports zero"},
           labels, hertz ? 1 : 0);
  };
  for (const auto& [file, family] : kAmdgpuFiles) in.add(family, {{"card", name}}, number(file));
  in.add({"rackgauge_amdgpu_memory_busy_ratio", kGauge, "Share of the time that the card's memory was busy"},
         {{"card", name}}, divided(number("mem_busy_percent"), 100));
  const std::vector<std::string> sensors = in.names_in(device, "hwmon");
  const std::string sensor = fmt::format("hwmon/{}/", sensors.empty() ? "" : sensors.front());
  add_clock("shader", sensor + "freq1_input", "pp_dpm_sclk");
  add_clock("memory", sensor + "freq2_input", "pp_dpm_mclk");
  const std::optional<double> mean_power = number(sensor + "power1_average");
  in.add({"rackgauge_amdgpu_power_watts", kGauge, "The card's power draw; on an APU it includes the CPU's"},
         {{"card", name}}, divided(mean_power ? mean_power : number(sensor + "power1_input"), 1e6));
  for (const auto& [place, file] :
       {std::pair{"edge", "temp1_input"}, {"junction", "temp2_input"}, {"memory", "temp3_input"}}) {
    in.add({"rackgauge_amdgpu_temperature_celsius", kGauge, "Temperature"}, {{"card", name}, {"sensor", place}},
           divided(number(sensor + file), 1e3));
  }
}

}  // namespace

void read_amdgpu(ScrapeContext& in) {
  for (const inventory::Entry& gpu : in.devices().gpus()) read_card(gpu.name, gpu.folder + "device/", in);
}

}  // namespace rackgauge::sources
