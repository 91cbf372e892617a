#include "agent/outputs/json_line.h"

#include <cmath>

#include "sources/scan.h"

namespace rackgauge::agent {
namespace {

using sources::Sample;
using sources::TimeSeries;

constexpr auto kModeLetters = std::to_array<Named<std::string_view>>({{"user", "u"},
                                                                      {"system", "s"},
                                                                      {"nice", "n"},
                                                                      {"idle", "i"},
                                                                      {"iowait", "w"},
                                                                      {"irq", "x"},
                                                                      {"softirq", "y"},
                                                                      {"steal", "z"}});

constexpr auto kNetworkKeys = std::to_array<Named<std::string_view>>({
    {"node_network_receive_bytes_total", "rx_bytes"},
    {"node_network_receive_packets_total", "rx_packets"},
    {"node_network_receive_errs_total", "rx_errors"},
    {"node_network_receive_drop_total", "rx_drops"},
    {"node_network_transmit_bytes_total", "tx_bytes"},
    {"node_network_transmit_packets_total", "tx_packets"},
    {"node_network_transmit_errs_total", "tx_errors"},
    {"node_network_transmit_drop_total", "tx_drops"},
});

struct GpuKey {
  std::string_view name;  // After "rackgauge_nvidia_".
  std::string_view key;
  double factor = 1;
};

constexpr auto kGpuKeys = std::to_array<GpuKey>({
    {"engine_active_ratio", "graphics_engine_active_ratio"},
    {"sm_active_ratio", "sm_active_ratio"},
    {"sm_occupancy_ratio", "sm_occupancy"},
    {"fp16_active_ratio", "fp16_active"},
    {"fp32_active_ratio", "fp32_active"},
    {"fp64_active_ratio", "fp64_active"},
    {"tensor_active_ratio", "tensorcore_active"},
    {"memory_bandwidth_ratio", "hbm_mem_bw_util"},
    {"busy_ratio", "gpu_device_utilization", 100},
    {"pcie_transmit_bytes_per_second", "pcie_tx_bytes"},
    {"pcie_receive_bytes_per_second", "pcie_rx_bytes"},
    {"nvlink_transmit_bytes_per_second", "nvlink_tx_bytes"},
    {"nvlink_receive_bytes_per_second", "nvlink_rx_bytes"},
    {"power_watts", "gpu_power_draw"},
});

// A counter that fell was reset, and has counted from zero since. One that is new has no gain yet.
template <typename Visit>
void for_each_gain(const Sample& now, const Sample& before, Visit visit) {
  for (size_t index = 0; index < now.values.size(); ++index) {
    const TimeSeries& series = now.series()[index];
    const std::optional<double> was =
        now.layout == before.layout ? before.values[index] : before.find_value(series.key);
    if (was) visit(series, now.values[index] - (now.values[index] < *was ? 0 : *was));
  }
}

void add_cpu(const Sample& now, const Sample& before, JsonWriter& json) {
  // By socket, which is empty for the host, and then by mode.
  std::map<std::string_view, std::map<std::string, double>> gains;
  std::map<std::string_view, double> totals;
  for_each_gain(now, before, [&](const TimeSeries& series, double gain) {
    if (series.family.name == "node_cpu_guest_seconds_total")
      gains[""][series.label("mode") == "nice" ? "guest_nice" : "guest"] += gain;
    if (!series.family.name.starts_with("rackgauge_") || series.family.type != MetricType::kCounter) return;
    gains[series.label("socket")]
         [std::string(std::ranges::find(kModeLetters, series.label("mode"), &Named<std::string_view>::name)->value)] =
             gain;
    totals[series.label("socket")] += gain;
  });
  for (const auto& [socket, modes] : gains) {
    const double total = totals[socket];
    for (const auto& [mode, seconds] : modes) {
      if (socket.empty() && mode != "i") json.add(fmt::format("cpu_{}_ms", mode), std::llround(1000 * seconds));
      const bool has_share = mode == "u" || mode == "s" || mode == "i" || mode.starts_with("guest");
      if (!has_share || total == 0) continue;
      json.add_named(fmt::format("cpu_{}{}{}", mode, socket.empty() ? "" : "_node", socket), 100 * seconds / total);
      if (socket.empty() && mode == "i") json.add("cpu_util", 100 - 100 * seconds / total);
    }
  }
}

void add_network(const Sample& now, const Sample& before, JsonWriter& json) {
  for_each_gain(now, before, [&](const TimeSeries& series, double gain) {
    const auto* const known = std::ranges::find(kNetworkKeys, series.family.name, &Named<std::string_view>::name);
    if (known != kNetworkKeys.end()) json.add_named(fmt::format("{}.{}", known->value, series.label("device")), gain);
  });
}

void add_pmu(const Sample& now, JsonWriter& json) {
  for (size_t index = 0; index < now.values.size(); ++index) {
    const TimeSeries& series = now.series()[index];
    if (series.family.name != "rackgauge_pmu_metric" || !series.label("cgroup").empty()) continue;
    if (series.label("metric") == "mips") json.add("mips", now.values[index]);
    if (series.label("metric") == "busy_clock_hz") json.add("mega_cycles_per_second", now.values[index] / 1e6);
  }
}

// dynolog has room for one container, so a shared GPU gets the first by name. The kubelet's own order varies.
void add_pod(std::span<const TimeSeries> pods, std::string_view gpu, JsonWriter& json) {
  constexpr std::array kKeys = {"pod_namespace", "pod_name", "container_name"};
  std::optional<std::array<std::string_view, kKeys.size()>> first;
  for (const TimeSeries& series : pods) {
    if (series.family.name != "rackgauge_nvidia_pod_info" || series.label("gpu") != gpu) continue;
    const std::array names = {series.label(kKeys[0]), series.label(kKeys[1]), series.label(kKeys[2])};
    if (!first || names < *first) first = names;
  }
  for (size_t index = 0; index < kKeys.size(); ++index) json.add_known(kKeys[index], first ? (*first)[index] : "");
}

void add_gpu(const Sample& now, const TimeSeries& info, std::span<const TimeSeries> pods, JsonWriter& json) {
  const std::string_view gpu = info.label("gpu");
  const auto value = [&](std::string_view name, std::string_view labels = "") {
    return now.find_value(fmt::format("rackgauge_nvidia_{}{{{}gpu=\"{}\"}}", name, labels, gpu));
  };
  json.open_row();
  json.add("minor_id", sources::to_number(info.label("minor")));
  json.add("gpu_name", info.label("model"));
  json.add("gpu_uuid", info.label("uuid"));
  for (const GpuKey& key : kGpuKeys) json.add(key.key, sources::scaled(value(key.name), key.factor));
  json.add("gpu_frequency_mhz", sources::divided(value("clock_hertz", "clock=\"sm\","), 1e6));
  const std::optional<double> size = value("memory_size_bytes");
  json.add("gpu_memory_utilization",
           size > 0 ? sources::divided(value("memory_used_bytes"), *size / 100) : std::nullopt);
  const auto job = std::ranges::find_if(now.series(), [&](const TimeSeries& each) {
    return each.family.name == "rackgauge_nvidia_process_info" && each.label("gpu") == gpu &&
           !each.label("slurm_job").empty();
  });
  for (const auto& [key, label] : {std::pair{"job_id", "slurm_job"},
                                   {"username", "slurm_user"},
                                   {"slurm_account", "slurm_account"},
                                   {"slurm_partition", "slurm_partition"}}) {
    json.add_known(key, job == now.series().end() ? "" : job->label(label));
  }
  add_pod(pods, gpu, json);
  json.close();
}

}  // namespace

void DynologKeys::add(const SampleBatch& batch, JsonWriter& json) {
  // The pods have a period of their own, and in a batch they follow the GPUs.
  for (const auto& sample : batch) {
    if (sample->source == "pods") pods_ = sample;
  }
  const std::span<const TimeSeries> pods = pods_ ? pods_->series() : std::span<const TimeSeries>();
  for (const auto& sample : batch) {
    const auto before = std::exchange(earlier_[sample->source], sample);
    if (const std::optional<double> boot = sample->find_value("node_boot_time_seconds"))
      json.add("uptime", std::llround(to_seconds(sample->unix_ns) - *boot));
    if (before && sample->source == "cpu") add_cpu(*sample, *before, json);
    if (before && sample->source == "network") add_network(*sample, *before, json);
    if (sample->source == "pmu") add_pmu(*sample, json);
    if (sample->source != "nvidia" || sample->values.empty()) continue;
    json.open_array("gpus", JsonWriter::kOneLine);
    for (const TimeSeries& series : sample->series()) {
      if (series.family.name == "rackgauge_nvidia_info") add_gpu(*sample, series, pods, json);
    }
    json.close();
  }
}

std::string json_line(const SampleBatch& batch, const HostInfo& host, DynologKeys* keys) {
  std::string text;
  Buffer buffer([&](std::string_view piece) { text += piece; });
  JsonWriter json(buffer);
  json.open_row();
  json.add("schema", "rackgauge.agent/1");
  json.add("status", "ok");
  json.open_object("host", JsonWriter::kOneLine);
  json.add("name", host.name);
  json.add_known("boot_id", host.boot_id);
  json.close();
  const auto dated = std::ranges::find_if(batch, [](const auto& sample) { return sample->unix_ns != 0; });
  json.add("unix_ns", dated == batch.end() ? unix_ns() : (*dated)->unix_ns);
  json.add("monotonic_ns", dated == batch.end() ? monotonic_ns() : (*dated)->monotonic_ns);
  if (keys != nullptr) keys->add(batch, json);
  json.open_array("sources", JsonWriter::kOneLine);
  for (const auto& sample : batch) {
    if (sample->state == SourceState::kAbsent) continue;
    json.open_row();
    json.add("name", sample->source);
    json.add("state", name_of(kSourceStates, sample->state));
    json.add_known("reason", sample->reason);
    json.add_known("monotonic_ns", sample->monotonic_ns);
    json.open_object("values", JsonWriter::kOneLine);
    for (size_t index = 0; const sources::TimeSeries& series : sample->series())
      json.add_named(series.key, sample->values[index++]);
    json.close();
    json.close();
  }
  json.close();
  json.close();
  buffer.flush();
  return text;
}

}  // namespace rackgauge::agent
