// Which of the agent's series are charted, and how. Families with the same title share a chart.
#pragma once

#include <array>
#include <string_view>

namespace rackgauge::html {

struct ChartedFamily {
  enum Drawing {
    kPlain,     // A gauge as it is, and a counter as its rate.
    kFalling,   // A gauge whose lowest values are the ones to see.
    kMean,      // One line for all of a gauge's series; also falling.
    kByMetric,  // A chart for each value of the label "metric".
    kCpuModes,  // Each counter's share of them all.
  };

  std::string_view name;
  std::string_view title;
  std::string_view unit;
  std::string_view line;  // What follows the values of the labels in a line's name.
  double scale = 1;
  Drawing drawing = kPlain;
};

inline constexpr std::string_view kFaultsTitle = "Network faults";

inline constexpr auto kChartedFamilies = [] {
  using enum ChartedFamily::Drawing;
  return std::to_array<ChartedFamily>({
      {"rackgauge_host_cpu_seconds_total", "CPU time", "% of all CPUs", "", 100, kCpuModes},
      {"node_load1", "Load average", "threads", "1 minute"},
      {"node_pressure_cpu_waiting_seconds_total", "Pressure", "% of the time", "CPU", 100},
      {"node_pressure_io_waiting_seconds_total", "Pressure", "% of the time", "I/O", 100},
      {"node_pressure_memory_waiting_seconds_total", "Pressure", "% of the time", "memory", 100},
      {"node_memory_MemAvailable_bytes", "Memory", "B", "available", 1, kFalling},
      {"node_context_switches_total", "Context switches and interrupts", "/s", "context switches"},
      {"node_intr_total", "Context switches and interrupts", "/s", "interrupts"},
      {"node_cpu_scaling_frequency_hertz", "CPU clock", "Hz", "mean of the CPUs", 1, kMean},
      {"rackgauge_pmu_metric", "CPU metric", "value", "", 1, kByMetric},
      {"node_network_receive_bytes_total", "Network", "B/s", "in"},
      {"node_network_transmit_bytes_total", "Network", "B/s", "out"},
      {"node_infiniband_port_data_received_bytes_total", "RDMA", "B/s", "in"},
      {"node_infiniband_port_data_transmitted_bytes_total", "RDMA", "B/s", "out"},
      {"rackgauge_ub_receive_bytes_total", "UnifiedBus", "B/s", "in"},
      {"rackgauge_ub_transmit_bytes_total", "UnifiedBus", "B/s", "out"},
      {"rackgauge_ub_receive_packets_total", "UnifiedBus packets", "/s", "in"},
      {"rackgauge_ub_transmit_packets_total", "UnifiedBus packets", "/s", "out"},
      {"node_netstat_Tcp_RetransSegs", kFaultsTitle, "/s", "TCP retransmits"},
      {"node_network_receive_drop_total", kFaultsTitle, "/s", "drops in"},
      {"node_network_transmit_drop_total", kFaultsTitle, "/s", "drops out"},
      {"node_network_receive_errs_total", kFaultsTitle, "/s", "errors in"},
      {"node_network_transmit_errs_total", kFaultsTitle, "/s", "errors out"},
      {"node_infiniband_port_errors_received_total", kFaultsTitle, "/s", "errors in"},
      {"node_infiniband_symbol_error_total", kFaultsTitle, "/s", "symbol errors"},
      {"rackgauge_ub_receive_errors_total", kFaultsTitle, "/s", "errors in"},
      {"rackgauge_ub_transmit_errors_total", kFaultsTitle, "/s", "errors out"},
      {"node_disk_read_bytes_total", "Disks", "B/s", "read"},
      {"node_disk_written_bytes_total", "Disks", "B/s", "written"},
      {"node_filesystem_avail_bytes", "Free space", "B", "", 1, kFalling},
      {"rackgauge_cgroup_cpu_seconds_total", "CPU time of cgroups", "CPUs", ""},
      {"rackgauge_cgroup_cpu_throttled_seconds_total", "CPU time of cgroups", "CPUs", "throttled"},
      {"rackgauge_nvidia_up", "GPUs up", "1 if up", "", 1, kFalling},
      {"node_drm_gpu_busy_percent", "GPU busy", "% of the time", ""},
      {"rackgauge_nvidia_busy_ratio", "GPU busy", "% of the time", "", 100},
      {"node_drm_memory_vram_used_bytes", "GPU memory in use", "B", ""},
      {"rackgauge_nvidia_memory_used_bytes", "GPU memory in use", "B", ""},
      {"rackgauge_amdgpu_clock_hertz", "GPU clocks", "Hz", "", 1, kFalling},
      {"rackgauge_nvidia_clock_hertz", "GPU clocks", "Hz", "", 1, kFalling},
      {"rackgauge_amdgpu_power_watts", "Power", "W", ""},
      {"rackgauge_nvidia_power_watts", "Power", "W", ""},
      {"node_rapl_package_joules_total", "Power", "W", "CPU package"},
      {"rackgauge_amdgpu_temperature_celsius", "Temperature", "°C", ""},
      {"rackgauge_nvidia_temperature_celsius", "Temperature", "°C", ""},
      {"node_hwmon_temp_celsius", "Temperature", "°C", ""},
  });
}();

}  // namespace rackgauge::html
