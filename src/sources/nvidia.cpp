#include <fmt/format.h>

#include <bit>

#include "base/environment.h"
#include "base/units.h"
#include "sources/nvidia_gpm.h"
#include "sources/registry.h"
#include "sources/slurm_job.h"

namespace rackgauge::sources {
namespace {

using namespace nvml;

// The pause before NVML is loaded again doubles from the first of these to the second.
constexpr Nanos kFirstRetryPause = 500 * kMillisecond;
constexpr Nanos kLongestRetryPause = 10 * kSecond;

constexpr auto kThrottleReasons = std::to_array<Named<Count>>({{"power_cap", 0x4},
                                                               {"hardware", 0x8},
                                                               {"software_thermal", 0x20},
                                                               {"hardware_thermal", 0x40},
                                                               {"power_brake", 0x80}});

struct SourceProblem {
  SourceState state = SourceState::kAbsent;
  std::string reason;
  bool gpus_are_down = false;  // The library as a whole says that a GPU is lost or needs a reset.
};

// Empty for a result that says nothing of the GPU as a whole.
std::string_view describe_fault(Result result) {
  if (result == kGpuIsLost) return "GPU is lost; see dmesg, and reboot the node";
  return result == kResetRequired ? "it needs a reset (nvidia-smi --gpu-reset)" : "";
}

std::string_view describe_fault(RecoveryAction action) {
  switch (action) {
    case kNoAction:
      return "";
    case kResetGpu:
      return describe_fault(kResetRequired);
    case kRebootNode:
      return "it needs a reboot of the node";
    case kDrainP2p:
      return "it needs its peer-to-peer traffic stopped";
    case kDrainAndReset:
      return "it needs its jobs drained, and then a reset (nvidia-smi --gpu-reset)";
  }
  return "it needs to be recovered; 'nvidia-smi -q' says how";
}

unsigned small_number_in(const FieldValue& field) {
  if (field.type == kDouble) return static_cast<unsigned>(std::bit_cast<double>(field.value));
  return field.type == kUnsignedShort ? static_cast<uint16_t>(field.value) : static_cast<unsigned>(field.value);
}

void add_up(unsigned index, bool is_up, ScrapeContext& in) {
  in.add({"rackgauge_nvidia_up", kGauge, "0 if the GPU is lost, does not answer, or needs a reset or a reboot"},
         {{"gpu", std::to_string(index)}}, is_up ? 1 : 0);
}

SourceProblem without_driver(ScrapeContext& in) {
  for (const auto& [address, folder] : in.devices().pci_functions()) {
    // Class 3 has the display controllers, and with them the GPUs that have no output.
    if (in.text(folder, "vendor") == "0x10de" && in.text(folder, "class").starts_with("0x03")) {
      return {
          SourceState::kFailed,
          fmt::format("NVIDIA's driver is not loaded, though {} is an NVIDIA GPU; see dmesg, and try 'modprobe nvidia'",
                      address)};
    }
  }
  return {SourceState::kAbsent, "NVIDIA's driver is not loaded, and PCI shows no NVIDIA GPU"};
}

#define CALL(function, ...) NVML_CALL(library_, function, __VA_ARGS__)

// Reads every GPU through one initialisation of NVML.
class GpuReader {
 public:
  explicit GpuReader(SharedLibrary file) : library_(std::move(file)) {}

  // Returns a problem if NVML must be loaded afresh. `most_gpus` is the most that the driver has ever listed.
  std::optional<SourceProblem> read(ScrapeContext& in, bool gpm_is_paused, unsigned& most_gpus) {
    in_ = &in;
    gpu_.clear();
    problems_.clear();
    unsigned count = 0;
    const Result counted =
        library_.init_result() == kSuccess ? CALL(nvmlDeviceGetCount_v2, &count) : library_.init_result();
    if (counted == kDriverNotLoaded) return without_driver(in);
    if (counted != kSuccess) return describe_problem(counted);
    if (count == 0 && most_gpus > 0)
      return SourceProblem{SourceState::kFailed, "NVIDIA's driver no longer shows a GPU", true};
    if (count == 0) return SourceProblem{SourceState::kAbsent, "NVIDIA's driver shows no GPU"};
    most_gpus = std::max(most_gpus, count);
    std::vector<std::string> faults;
    for (unsigned index = 0; index < count; ++index) {
      add_up(index, read_gpu(index, gpm_is_paused), in);
      if (!fault_.empty()) faults.push_back(fmt::format("GPU {}: {}", index, fault_));
    }
    for (unsigned index = count; index < most_gpus; ++index) add_up(index, false, in);
    if (count < most_gpus) faults.push_back(fmt::format("the driver shows {} of its {} GPUs", count, most_gpus));
    // The first note becomes the sample's reason, so GPUs that are down come before single calls that failed.
    if (!faults.empty()) in.note(SourceState::kFailed, fmt::format("NVML, {}", fmt::join(faults, "; ")));
    for (const SourceProblem& problem : problems_) in.note(problem.state, problem.reason);
    return std::nullopt;
  }

 private:
  SourceProblem describe_problem(Result result) const {
    return {result == kNoPermission ? SourceState::kForbidden : SourceState::kFailed,
            fmt::format("NVML{}{}: {}", gpu_.empty() ? "" : ", GPU ", gpu_, library_.describe(result)),
            !describe_fault(result).empty()};
  }

  bool worked(Result result) {
    answers_ += result == kSuccess ? 1 : 0;
    if (result == kSuccess || result == kNotSupported) return result == kSuccess;
    failures_ += result == kNoPermission ? 0 : 1;
    if (fault_.empty()) fault_ = describe_fault(result);
    problems_.push_back(describe_problem(result));
    return false;
  }

  // Returns whether it is up. A dead GPU may go on giving its handle and UUID, so only its live figures can show that.
  bool read_gpu(unsigned index, bool gpm_is_paused) {
    gpu_ = std::to_string(index);
    fault_ = {};
    const std::optional<std::string> uuid = identify(index);
    if (!uuid) return false;
    read_recovery_action();
    answers_ = failures_ = 0;
    read_use();
    read_health();
    if (fault_.empty() && answers_ == 0 && failures_ > 0) fault_ = "every query fails; see dmesg";
    read_processes();
    if (gpm_is_paused) {
      gpm_.pause(*uuid);
    } else if (!gpm_.read(
                   device_, *uuid, gpu_, [this](Result result) { return worked(result); }, *in_)) {
      problems_.push_back({SourceState::kAbsent, fmt::format("GPU {} has no GPM, which needs Hopper or later", gpu_)});
    }
    return fault_.empty();
  }

  void read_recovery_action() {
    FieldValue field{.id = kRecoveryAction};
    Result result = CALL(nvmlDeviceGetFieldValues, device_, 1, &field);
    if (result == kSuccess) result = field.result;
    // A driver that is older than the field may call its number invalid.
    if (result == kInvalidArgument || !worked(result)) return;
    const unsigned action = small_number_in(field);
    in_->add({"rackgauge_nvidia_recovery_action_id", kGauge,
              "0 none, 1 reset the GPU, 2 reboot the node, 3 stop peer-to-peer traffic, 4 drain and reset"},
             {{"gpu", gpu_}}, action);
    if (fault_.empty()) fault_ = describe_fault(static_cast<RecoveryAction>(action));
  }

  // `value` is a reference, since the call that gives `result` fills it in.
  template <typename Value>
  void add(const MetricFamily& family, Result result, const Value& value, double per_unit = 1, Label more = {}) {
    if (!worked(result)) return;
    const double number = static_cast<double>(value) / per_unit;
    more.name.empty() ? in_->add(family, {{"gpu", gpu_}}, number) : in_->add(family, {{"gpu", gpu_}, more}, number);
  }

  std::optional<std::string> identify(unsigned index) {
    std::array<char, kTextSize + 1> uuid{};
    std::array<char, kTextSize + 1> name{};
    unsigned minor = 0;
    if (!worked(CALL(nvmlDeviceGetHandleByIndex_v2, index, &device_)) ||
        !worked(CALL(nvmlDeviceGetUUID, device_, uuid.data(), kTextSize)))
      return std::nullopt;
    worked(CALL(nvmlDeviceGetName, device_, name.data(), kTextSize));
    const bool has_minor = worked(CALL(nvmlDeviceGetMinorNumber, device_, &minor));
    in_->add({"rackgauge_nvidia_info", kGauge, "The model and identity of each GPU"},
             {{"gpu", gpu_},
              {"minor", has_minor ? std::to_string(minor) : ""},
              {"model", name.data()},
              {"uuid", uuid.data()}},
             1);
    return uuid.data();
  }

  void read_use() {
    Utilization busy{};
    const Result has_busy = CALL(nvmlDeviceGetUtilizationRates, device_, &busy);
    add({"rackgauge_nvidia_busy_ratio", kGauge, "Share of the time that a kernel ran"}, has_busy, busy.gpu, 100);
    add({"rackgauge_nvidia_memory_busy_ratio", kGauge, "Share of the time that memory was read or written"}, has_busy,
        busy.memory, 100);
    Memory memory;
    const Result has_memory = CALL(nvmlDeviceGetMemoryInfo_v2, device_, &memory);
    add({"rackgauge_nvidia_memory_size_bytes", kGauge, "The GPU's memory"}, has_memory, memory.total);
    add({"rackgauge_nvidia_memory_used_bytes", kGauge, "The part that is allocated"}, has_memory, memory.used);
    for (const auto& [name, clock] : {std::pair{"sm", kClockSm}, {"memory", kClockMemory}}) {
      unsigned megahertz = 0;
      if (worked(CALL(nvmlDeviceGetClockInfo, device_, clock, &megahertz)) && megahertz > 0)
        in_->add({"rackgauge_nvidia_clock_hertz", kGauge, "The clock"}, {{"clock", name}, {"gpu", gpu_}},
                 megahertz * 1e6);
    }
    unsigned small = 0;
    Count large = 0;
    add({"rackgauge_nvidia_power_watts", kGauge, "Power"}, CALL(nvmlDeviceGetPowerUsage, device_, &small), small, 1e3);
    add({"rackgauge_nvidia_power_limit_watts", kGauge, "The limit on power"},
        CALL(nvmlDeviceGetEnforcedPowerLimit, device_, &small), small, 1e3);
    add({"rackgauge_nvidia_energy_joules_total", kCounter, "Energy"},
        CALL(nvmlDeviceGetTotalEnergyConsumption, device_, &large), large, 1e3);
  }

  void read_health() {
    unsigned small = 0;
    Count large = 0;
    add({"rackgauge_nvidia_temperature_celsius", kGauge, "Temperature"},
        CALL(nvmlDeviceGetTemperature, device_, kGpuDie, &small), small);
    add({"rackgauge_nvidia_pcie_replays_total", kCounter, "Packets that PCIe sent again"},
        CALL(nvmlDeviceGetPcieReplayCounter, device_, &small), small);
    for (const auto& [name, type] : {std::pair{"corrected", kCorrected}, {"uncorrected", kUncorrected}}) {
      add({"rackgauge_nvidia_ecc_errors_total", kCounter, "Memory errors since the driver was loaded"},
          CALL(nvmlDeviceGetTotalEccErrors, device_, type, kSinceDriverLoad, &large), large, 1, {"type", name});
    }
    if (!worked(CALL(nvmlDeviceGetCurrentClocksThrottleReasons, device_, &large))) return;
    for (const auto& [reason, bit] : kThrottleReasons) {
      in_->add({"rackgauge_nvidia_throttled", kGauge, "Whether this holds the clock down"},
               {{"gpu", gpu_}, {"reason", reason}}, (large & bit) != 0 ? 1 : 0);
    }
  }

  void read_processes() {
    constexpr unsigned kSpare = 16;
    std::vector<Process> processes;
    unsigned count = 0;
    Result result = kInsufficientSize;
    for (int tries = 0; tries < 3 && result == kInsufficientSize; ++tries) {
      processes.resize(count += kSpare);
      result = CALL(nvmlDeviceGetComputeRunningProcesses_v3, device_, &count, processes.data());
    }
    processes.resize(worked(result) ? std::min<size_t>(count, processes.size()) : 0);
    // Under MIG a process may be listed for several instances.
    std::map<unsigned, std::optional<double>> memory_by_pid;
    for (const Process& process : processes) {
      std::optional<double>& sum = memory_by_pid[process.pid];
      if (process.memory != kNotAvailable) sum = sum.value_or(0) + static_cast<double>(process.memory);
    }
    for (const auto& [number, memory] : memory_by_pid) {
      const std::string pid = std::to_string(number);
      const SlurmJob job = SlurmJob::of_process(pid, *in_);
      in_->add({"rackgauge_nvidia_process_info", kGauge, "Each process on the GPU, and its Slurm job"},
               {{"gpu", gpu_},
                {"pid", pid},
                {"slurm_account", job.account},
                {"slurm_job", job.id},
                {"slurm_partition", job.partition},
                {"slurm_user", job.user}},
               1);
      in_->add({"rackgauge_nvidia_process_memory_bytes", kGauge, "GPU memory of each process"},
               {{"gpu", gpu_}, {"pid", pid}, {"slurm_job", job.id}}, memory);
    }
  }

  NvmlLibrary library_;
  GpmSampler gpm_{library_};
  std::vector<SourceProblem> problems_;  // Of this sample.
  // While one GPU is read:
  ScrapeContext* in_ = nullptr;
  Device device_ = nullptr;
  std::string gpu_;
  std::string_view fault_;  // Why it is down.
  unsigned answers_ = 0;
  unsigned failures_ = 0;
};

// Loads NVML, and lets go of it for a while whenever it fails as a whole, so that the driver can be reloaded.
class Nvidia {
 public:
  explicit Nvidia(const Settings& settings) : pause_end_(settings.gpu_pause_end) {}

  void operator()(ScrapeContext& in) {
    if (!reader_ && monotonic_ns() >= retry_at_) load();
    if (reader_) {
      const std::optional<SourceProblem> problem = reader_->read(in, monotonic_ns() < *pause_end_, most_gpus_);
      if (!problem) {
        retry_pause_ = kFirstRetryPause;
        return;
      }
      unload(*problem);
    }
    for (unsigned index = 0; problem_.gpus_are_down && index < most_gpus_; ++index) add_up(index, false, in);
    in.note(problem_.state, problem_.reason);
  }

 private:
  void unload(SourceProblem problem) {
    reader_.reset();
    problem_ = std::move(problem);
    retry_at_ = monotonic_ns() + retry_pause_;
    retry_pause_ = std::min(2 * retry_pause_, kLongestRetryPause);
  }

  void load() {
    const std::string_view named = environment("RACKGAUGE_NVML_LIB");
    try {
      reader_ =
          std::make_shared<GpuReader>(SharedLibrary(std::string(named.empty() ? "libnvidia-ml.so.1" : named), ""));
    } catch (const Error& error) {
      unload({SourceState::kAbsent,
              named.empty() ? "NVIDIA's driver, with libnvidia-ml.so.1, is not installed" : error.what()});
    }
  }

  std::shared_ptr<std::atomic<Nanos>> pause_end_;
  std::shared_ptr<GpuReader> reader_;
  SourceProblem problem_;
  unsigned most_gpus_ = 0;
  Nanos retry_at_ = 0;
  Nanos retry_pause_ = kFirstRetryPause;
};

}  // namespace

Source nvidia(const Settings& settings) { return Nvidia(settings); }

}  // namespace rackgauge::sources
