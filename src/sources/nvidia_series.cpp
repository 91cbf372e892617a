// Turns a reading of NVIDIA's GPUs into series.
#include "sources/jobs/slurm_job.h"
#include "sources/nvidia_session.h"

namespace rackgauge::sources {
namespace {

// The series of the first release are labelled by `gpu` alone, and the later ones by `pci` too.
class NvidiaSeries {
 public:
  NvidiaSeries(const NvidiaGpuReading& reading, ScrapeContext& in)
      : reading_(reading), health_(reading.health), gpu_(std::to_string(*health_.index)), in_(in) {}

  void add_all(std::string_view driver_version) {
    in_.add({"rackgauge_nvidia_info", kGauge, "The model and identity of each GPU"},
            {{"driver_version", driver_version},
             {"gpu", gpu_},
             {"minor", reading_.minor ? std::to_string(*reading_.minor) : ""},
             {"model", health_.model},
             {"pci", health_.pci},
             {"uuid", health_.uuid}},
            1);
    add({"rackgauge_nvidia_recovery_action_id", kGauge,
         "0 none, 1 reset the GPU, 2 reboot the node, 3 stop peer-to-peer traffic, 4 drain and reset"},
        health_.recovery_action);
    add_with_pci({"rackgauge_nvidia_mig_enabled", kGauge, "Whether the GPU is in MIG mode"}, health_.has_mig);
    add_use();
    add_throttling();
    add_memory_health();
    add_pcie();
    add_nvlinks();
    add_processes();
  }

 private:
  template <typename Number>
  static std::optional<double> as_real(std::optional<Number> value) {
    return value ? std::optional(static_cast<double>(*value)) : std::nullopt;
  }

  void add(const MetricFamily& family, const auto& value, double per_unit = 1) {
    in_.add(family, {{"gpu", gpu_}}, divided(as_real(value), per_unit));
  }

  void add_with_pci(const MetricFamily& family, const auto& value) {
    in_.add(family, {{"gpu", gpu_}, {"pci", health_.pci}}, as_real(value));
  }

  void add_by_cause(const MetricFamily& family, const node::Counters& counts) {
    for (const auto& [cause, count] : counts)
      in_.add(family, {{"cause", cause}, {"gpu", gpu_}, {"pci", health_.pci}}, static_cast<double>(count));
  }

  void add_use() {
    if (const auto& busy = reading_.busy) {
      add({"rackgauge_nvidia_busy_ratio", kGauge, "Share of the time that a kernel ran"}, std::optional(busy->gpu),
          100);
      add({"rackgauge_nvidia_memory_busy_ratio", kGauge, "Share of the time that memory was read or written"},
          std::optional(busy->memory), 100);
    }
    if (const auto& memory = reading_.memory) {
      add({"rackgauge_nvidia_memory_size_bytes", kGauge, "The GPU's memory"}, std::optional(memory->total));
      add({"rackgauge_nvidia_memory_used_bytes", kGauge, "GPU memory that is allocated"}, std::optional(memory->used));
    }
    for (const auto& [name, megahertz] :
         {std::pair{"sm", reading_.sm_megahertz}, {"memory", reading_.memory_megahertz}}) {
      if (megahertz > 0U)
        in_.add({"rackgauge_nvidia_clock_hertz", kGauge, "The frequency of each of the GPU's clocks"},
                {{"clock", name}, {"gpu", gpu_}}, *megahertz * 1e6);
    }
    add({"rackgauge_nvidia_power_watts", kGauge, "Power"}, reading_.milliwatts, 1e3);
    add({"rackgauge_nvidia_power_limit_watts", kGauge, "The GPU's power limit"}, health_.power_limit_watts);
    add({"rackgauge_nvidia_energy_joules_total", kCounter, "Energy"}, reading_.millijoules, 1e3);
    for (const auto& [name, value] : reading_.activity)
      add({name, kGauge, "From the GPU's counters, between their last two snapshots"}, std::optional(value));
  }

  void add_throttling() {
    add({"rackgauge_nvidia_temperature_celsius", kGauge, "Temperature"}, health_.celsius);
    add_with_pci({"rackgauge_nvidia_memory_temperature_celsius", kGauge, "Temperature of the memory"},
                 health_.memory_celsius);
    for (const auto& [reason, holds] : health_.throttled) {
      in_.add({"rackgauge_nvidia_throttled", kGauge, "1 while the GPU is throttled for this reason"},
              {{"gpu", gpu_}, {"reason", reason}}, holds ? 1 : 0);
    }
    for (const auto& [reason, seconds] : health_.throttled_s) {
      in_.add({"rackgauge_nvidia_throttled_seconds_total", kCounter,
               "Time for which the GPU was throttled for this reason"},
              {{"gpu", gpu_}, {"pci", health_.pci}, {"reason", reason}}, seconds);
    }
  }

  void add_memory_health() {
    const node::NvidiaMemory& memory = health_.memory;
    for (const auto& [type, count] :
         {std::pair{"corrected", memory.volatile_corrected}, {"uncorrected", memory.volatile_uncorrected}}) {
      in_.add({"rackgauge_nvidia_ecc_errors_total", kCounter, "Memory errors since the driver was loaded"},
              {{"gpu", gpu_}, {"type", type}}, as_real(count));
    }
    add_with_pci({"rackgauge_nvidia_ecc_enabled", kGauge, "Whether ECC is on"}, memory.has_ecc);
    add_with_pci({"rackgauge_nvidia_sram_uncorrected_errors_total", kCounter, "Errors in SRAM over the GPU's life"},
                 memory.sram_uncorrected);
    add_by_cause({"rackgauge_nvidia_remapped_rows_total", kCounter, "Memory rows that were remapped to spare rows"},
                 memory.remapped_rows);
    add_with_pci(
        {"rackgauge_nvidia_row_remap_pending", kGauge, "Whether a memory row will be remapped at the next reset"},
        memory.is_remap_pending);
    add_with_pci({"rackgauge_nvidia_row_remap_failed", kGauge, "Whether a memory row could not be remapped"},
                 memory.has_remap_failed);
    add_by_cause({"rackgauge_nvidia_retired_pages_total", kCounter, "Memory pages that are retired"},
                 memory.retired_pages);
    add_with_pci({"rackgauge_nvidia_page_retirement_pending", kGauge, "Whether a page waits for a reset to be retired"},
                 memory.is_retirement_pending);
  }

  void add_pcie() {
    add({"rackgauge_nvidia_pcie_replays_total", kCounter, "PCIe packets that had to be sent again"},
        health_.pcie_replays);
    add_with_pci(
        {"rackgauge_nvidia_pcie_generation", kGauge, "The PCIe link's generation, which falls while the GPU idles"},
        health_.link_generation);
    add_with_pci({"rackgauge_nvidia_pcie_max_generation", kGauge,
                  "The highest PCIe generation that the GPU and its slot support"},
                 health_.most_link_generation);
    add_with_pci({"rackgauge_nvidia_pcie_lanes", kGauge, "The PCIe link's width"}, health_.link_lanes);
    add_with_pci({"rackgauge_nvidia_pcie_max_lanes", kGauge, "The PCIe link's maximum width"}, health_.most_link_lanes);
  }

  void add_nvlinks() {
    for (const node::NvLink& link : health_.nvlinks) {
      const std::string number = std::to_string(link.number);
      in_.add({"rackgauge_nvidia_nvlink_up", kGauge, "Whether the NVLink is active, or asleep to save power"},
              {{"gpu", gpu_}, {"link", number}, {"pci", health_.pci}}, link.is_up ? 1 : 0);
      for (const auto& [type, count] : link.errors) {
        in_.add({"rackgauge_nvidia_nvlink_errors_total", kCounter, "Errors of an NVLink that is up"},
                {{"gpu", gpu_}, {"link", number}, {"pci", health_.pci}, {"type", type}}, static_cast<double>(count));
      }
    }
    if (const auto& fabric = health_.fabric) {
      add_with_pci({"rackgauge_nvidia_fabric_state_id", kGauge,
                    "Registration with the fabric manager: 1 not started, 2 in progress, 3 completed"},
                   std::optional(fabric->state));
      add_with_pci({"rackgauge_nvidia_fabric_healthy", kGauge,
                    "Whether the GPU is registered with the fabric manager, and the fabric reports no fault"},
                   std::optional(fabric->state == nvml::kFabricCompleted && fabric->faults.empty()));
    }
  }

  void add_processes() {
    for (const auto& [number, memory] : reading_.memory_by_pid) {
      const std::string pid = std::to_string(number);
      const SlurmJob job = SlurmJob::of_process(pid, in_);
      in_.add({"rackgauge_nvidia_process_info", kGauge, "Each process on the GPU, and its Slurm job"},
              {{"gpu", gpu_},
               {"pid", pid},
               {"slurm_account", job.account},
               {"slurm_job", job.id},
               {"slurm_partition", job.partition},
               {"slurm_sluid", job.sluid},
               {"slurm_user", job.user}},
              1);
      in_.add({"rackgauge_nvidia_process_memory_bytes", kGauge, "GPU memory of each process"},
              {{"gpu", gpu_}, {"pid", pid}, {"slurm_job", job.id}}, memory);
    }
  }

  const NvidiaGpuReading& reading_;
  const node::NvidiaGpu& health_;
  std::string gpu_;
  ScrapeContext& in_;
};

}  // namespace

void add_nvidia_up(size_t index, bool is_up, ScrapeContext& in) {
  in.add({"rackgauge_nvidia_up", kGauge, "0 if the GPU is lost, does not answer, or needs a reset or a reboot"},
         {{"gpu", std::to_string(index)}}, is_up ? 1 : 0);
}

void add_nvidia_series(const NvidiaReading& reading, ScrapeContext& in) {
  in.add({"rackgauge_nvidia_reading_age_seconds", kGauge, "How long before this sample NVML was last queried"},
         to_seconds(monotonic_ns() - reading.taken_at));
  for (const NvidiaGpuReading& gpu : reading.gpus) {
    add_nvidia_up(*gpu.health.index, gpu.is_up, in);
    if (!gpu.health.uuid.empty()) NvidiaSeries(gpu, in).add_all(reading.driver_version);
  }
}

}  // namespace rackgauge::sources
