#include "sources/nvidia_session.h"

namespace rackgauge::sources {
namespace {

// The NVLinks are read again after this many times what they took, so that they cost at most 2% of the time.
constexpr Nanos kNvLinkRestFactor = 49;

std::map<unsigned, std::optional<double>> read_gpu_processes(NvidiaReader& reader) {
  constexpr unsigned kSpare = 16;
  std::vector<nvml::Process> processes;
  unsigned count = 0;
  nvml::Result result = nvml::kInsufficientSize;
  for (int tries = 0; tries < 3 && result == nvml::kInsufficientSize; ++tries) {
    processes.resize(count += kSpare);
    result =
        NVML_CALL(reader.library(), nvmlDeviceGetComputeRunningProcesses_v3, reader.device(), &count, processes.data());
  }
  processes.resize(reader.worked(result) ? std::min<size_t>(count, processes.size()) : 0);
  // Under MIG a process may be listed for several instances.
  std::map<unsigned, std::optional<double>> memory_by_pid;
  for (const nvml::Process& process : processes) {
    std::optional<double>& sum = memory_by_pid[process.pid];
    if (process.memory != nvml::kNotAvailable) sum = sum.value_or(0) + static_cast<double>(process.memory);
  }
  return memory_by_pid;
}

// Places without a MIG device fail, as do devices that this user may not see. Neither says anything about the GPU.
std::vector<std::string> read_mig_uuids(NvidiaReader& reader) {
  constexpr unsigned kMostMigDevices = 64;
  NvmlLibrary& library = reader.library();
  unsigned places = 0;
  if (NVML_CALL(library, nvmlDeviceGetMaxMigDeviceCount, reader.device(), &places) != nvml::kSuccess) return {};
  std::vector<std::string> uuids;
  for (unsigned place = 0; place < std::min(places, kMostMigDevices); ++place) {
    nvml::Device device = nullptr;
    std::array<char, nvml::kTextSize + 1> uuid{};
    if (NVML_CALL(library, nvmlDeviceGetMigDeviceHandleByIndex, reader.device(), place, &device) == nvml::kSuccess &&
        NVML_CALL(library, nvmlDeviceGetUUID, device, uuid.data(), nvml::kTextSize) == nvml::kSuccess)
      uuids.emplace_back(uuid.data());
  }
  return uuids;
}

void read_gpu_use(NvidiaReader& reader, NvidiaGpuReading& gpu) {
  gpu.minor = NVML_ASK(reader, unsigned, nvmlDeviceGetMinorNumber);
  if (reader.gpu.has_mig.value_or(false)) gpu.mig_uuids = read_mig_uuids(reader);
  gpu.busy = NVML_ASK(reader, nvml::Utilization, nvmlDeviceGetUtilizationRates);
  gpu.memory = NVML_ASK(reader, nvml::Memory, nvmlDeviceGetMemoryInfo_v2);
  gpu.sm_megahertz = NVML_ASK(reader, unsigned, nvmlDeviceGetClockInfo, nvml::kClockSm);
  gpu.memory_megahertz = NVML_ASK(reader, unsigned, nvmlDeviceGetClockInfo, nvml::kClockMemory);
  gpu.milliwatts = NVML_ASK(reader, unsigned, nvmlDeviceGetPowerUsage);
  gpu.millijoules = NVML_ASK(reader, nvml::Count, nvmlDeviceGetTotalEnergyConsumption);
  gpu.memory_by_pid = read_gpu_processes(reader);
}

}  // namespace

bool NvidiaReading::expects_reset() const {
  return std::ranges::any_of(
      gpus, [](const NvidiaGpuReading& gpu) { return !gpu.is_up || gpu.health.memory.awaits_reset(); });
}

NvidiaProblem nvidia_problem(NvmlLibrary& library, std::string_view gpu, nvml::Result result) {
  return {result == nvml::kNoPermission ? SourceState::kForbidden : SourceState::kFailed,
          fmt::format("NVML{}{}: {}", gpu.empty() ? "" : ", ", gpu, library.describe(result))};
}

NvidiaSession::NvidiaSession(NvmlLibrary& library) : library_(library), started_(library.start()), gpm_(library) {}

NvidiaSession::~NvidiaSession() {
  gpm_.reset();
  if (started_ == nvml::kSuccess) library_.stop();
}

void NvidiaSession::read_nvlinks(std::vector<NvidiaReader>& readers) {
  const Nanos start = monotonic_ns();
  const bool is_due = start >= nvlinks_due_ || nvlinks_.size() != readers.size();
  nvlinks_.resize(readers.size());
  for (size_t index = 0; index < readers.size(); ++index) {
    NvidiaReader& reader = readers[index];
    if (!reader.is_open() || reader.gpu.fault != node::NvidiaFault::kNone) continue;
    if (is_due) {
      reader.read_nvlinks();
      nvlinks_[index] = reader.gpu.nvlinks;
    } else {
      reader.gpu.nvlinks = nvlinks_[index];
    }
  }
  if (is_due) nvlinks_due_ = monotonic_ns() + kNvLinkRestFactor * (monotonic_ns() - start);
}

nvml::Result NvidiaSession::read(NvidiaReading& reading) {
  unsigned count = 0;
  const nvml::Result counted =
      started_ == nvml::kSuccess ? NVML_CALL(library_, nvmlDeviceGetCount_v2, &count) : started_;
  if (counted != nvml::kSuccess) return counted;
  reading.driver_version = library_.driver_version();
  reading.gpus.resize(std::min(count, kMostNvidiaGpus));
  std::vector<NvidiaReader> readers;
  // GPM needs time between its snapshots, so all other queries go between them.
  for (unsigned index = 0; index < reading.gpus.size(); ++index) {
    NvidiaReader& reader = readers.emplace_back(library_, index);
    if (reader.is_open() && !gpm_->begin(reader))
      reading.problems.push_back(
          {SourceState::kAbsent, fmt::format("GPU {} has no GPM, which needs Hopper or later", index)});
  }
  for (NvidiaReader& reader : readers) {
    if (!reader.is_open()) continue;
    reader.read_health();
    read_gpu_use(reader, reading.gpus[*reader.gpu.index]);
  }
  read_nvlinks(readers);
  for (NvidiaReader& reader : readers) {
    NvidiaGpuReading& gpu = reading.gpus[*reader.gpu.index];
    if (reader.is_open()) gpu.activity = gpm_->read(reader);
    for (const NvidiaFailure& failure : reader.failures())
      reading.problems.push_back(nvidia_problem(library_, fmt::format("GPU {}", *reader.gpu.index), failure.result));
    gpu.health = std::move(reader.gpu);
    gpu.is_up = !gpu.health.uuid.empty() && gpu.health.fault == node::NvidiaFault::kNone &&
                gpu.health.recovery_action.value_or(nvml::kNoAction) == nvml::kNoAction;
  }
  reading.taken_at = monotonic_ns();
  return nvml::kSuccess;
}

}  // namespace rackgauge::sources
