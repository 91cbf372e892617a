// Which of the agent's series are charted, and how. Families with the same title share a chart.
#pragma once

#include <array>
#include <string_view>

namespace rackgauge::html {

struct ChartedFamily {
  enum Reading {
    kGauge,
    kFallingGauge,  // Its lowest values are the ones to see.
    kMeanOfGauges,  // One line for all its series; also falling.
    kNamedGauge,    // A chart for each value of its label "metric".
    kCounter,
    kCpuModes,  // Each counter's share of them all.
  };

  std::string_view name;
  std::string_view title;
  std::string_view unit;
  Reading reading;
  std::string_view line;  // What follows the values of the labels in a line's name.
  double scale = 1;
};

inline constexpr std::string_view kFaultsTitle = "Network faults";

inline constexpr auto kChartedFamilies = [] {
  using enum ChartedFamily::Reading;
  return std::to_array<ChartedFamily>({
      {"rackgauge_host_cpu_seconds_total", "CPU time", "% of all CPUs", kCpuModes, "", 100},
      {"node_load1", "Load average", "threads", kGauge, "1 minute"},
      {"node_pressure_cpu_waiting_seconds_total", "Pressure", "% of the time", kCounter, "CPU", 100},
      {"node_pressure_io_waiting_seconds_total", "Pressure", "% of the time", kCounter, "I/O", 100},
      {"node_pressure_memory_waiting_seconds_total", "Pressure", "% of the time", kCounter, "memory", 100},
      {"node_memory_MemAvailable_bytes", "Memory", "B", kFallingGauge, "available"},
      {"node_context_switches_total", "Context switches and interrupts", "/s", kCounter, "context switches"},
      {"node_intr_total", "Context switches and interrupts", "/s", kCounter, "interrupts"},
      {"node_cpu_scaling_frequency_hertz", "CPU clock", "Hz", kMeanOfGauges, "mean of the CPUs"},
      {"rackgauge_pmu_metric", "CPU metric", "value", kNamedGauge, ""},
      {"node_network_receive_bytes_total", "Network", "B/s", kCounter, "in"},
      {"node_network_transmit_bytes_total", "Network", "B/s", kCounter, "out"},
      {"node_infiniband_port_data_received_bytes_total", "RDMA", "B/s", kCounter, "in"},
      {"node_infiniband_port_data_transmitted_bytes_total", "RDMA", "B/s", kCounter, "out"},
      {"rackgauge_ub_receive_bytes_total", "UnifiedBus", "B/s", kCounter, "in"},
      {"rackgauge_ub_transmit_bytes_total", "UnifiedBus", "B/s", kCounter, "out"},
      {"node_netstat_Tcp_RetransSegs", kFaultsTitle, "/s", kCounter, "TCP retransmits"},
      {"node_network_receive_drop_total", kFaultsTitle, "/s", kCounter, "drops in"},
      {"node_network_transmit_drop_total", kFaultsTitle, "/s", kCounter, "drops out"},
      {"node_network_receive_errs_total", kFaultsTitle, "/s", kCounter, "errors in"},
      {"node_network_transmit_errs_total", kFaultsTitle, "/s", kCounter, "errors out"},
      {"node_infiniband_port_errors_received_total", kFaultsTitle, "/s", kCounter, "errors in"},
      {"node_infiniband_symbol_error_total", kFaultsTitle, "/s", kCounter, "symbol errors"},
      {"rackgauge_ub_receive_errors_total", kFaultsTitle, "/s", kCounter, "errors in"},
      {"rackgauge_ub_transmit_errors_total", kFaultsTitle, "/s", kCounter, "errors out"},
      {"node_disk_read_bytes_total", "Disks", "B/s", kCounter, "read"},
      {"node_disk_written_bytes_total", "Disks", "B/s", kCounter, "written"},
      {"rackgauge_cgroup_cpu_seconds_total", "CPU time of cgroups", "CPUs", kCounter, ""},
      {"rackgauge_cgroup_cpu_throttled_seconds_total", "CPU time of cgroups", "CPUs", kCounter, "throttled"},
      {"node_drm_gpu_busy_percent", "GPU busy", "% of the time", kGauge, ""},
      {"rackgauge_nvidia_busy_ratio", "GPU busy", "% of the time", kGauge, "", 100},
      {"node_drm_memory_vram_used_bytes", "GPU memory in use", "B", kGauge, ""},
      {"rackgauge_nvidia_memory_used_bytes", "GPU memory in use", "B", kGauge, ""},
      {"rackgauge_amdgpu_clock_hertz", "GPU clocks", "Hz", kFallingGauge, ""},
      {"rackgauge_nvidia_clock_hertz", "GPU clocks", "Hz", kFallingGauge, ""},
      {"rackgauge_amdgpu_power_watts", "Power", "W", kGauge, ""},
      {"rackgauge_nvidia_power_watts", "Power", "W", kGauge, ""},
      {"node_rapl_package_joules_total", "Power", "W", kCounter, "CPU package"},
      {"rackgauge_amdgpu_temperature_celsius", "Temperature", "°C", kGauge, ""},
      {"rackgauge_nvidia_temperature_celsius", "Temperature", "°C", kGauge, ""},
      {"node_hwmon_temp_celsius", "Temperature", "°C", kGauge, ""},
  });
}();

}  // namespace rackgauge::html
