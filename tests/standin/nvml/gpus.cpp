// Stands in for NVML. Each GPU is a numbered folder under $RACKGAUGE_NVML_STANDIN, with a file for each figure, in
// NVML's units. A missing file is not supported, and one that holds "error N" fails with that result.
// While a GPU has a file "broken", every live query fails with the result in it, but its handle, name, UUID and minor
// number still answer. "broken" beside the folders makes the start and the count fail.
// Each start adds a line to $RACKGAUGE_NVML_STARTS.
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/environment.h"
#include "base/time.h"
#include "sources/nvml.h"

namespace rackgauge::nvml {

struct OpaqueDevice {
  std::filesystem::path folder;
};

struct OpaqueGpmSample {
  Device device = nullptr;
  Nanos time = 0;
};

namespace {

std::vector<OpaqueDevice> devices;
std::filesystem::path root;
bool started = false;

Result health_of(const std::filesystem::path& folder) {
  int result = kSuccess;
  std::ifstream(folder / "broken") >> result;
  return static_cast<Result>(result);
}

template <typename Value>
Result read(Device device, const std::string& name, Value* value) {
  if (!started) return kUninitialized;
  const bool is_live = name != "uuid" && name != "name" && name != "minor";
  if (const Result health = health_of(device->folder); is_live && health != kSuccess) return health;
  std::ifstream file(device->folder / name);
  std::string word;
  int result = 0;
  if (!file) return kNotSupported;
  if (file >> word >> result && word == "error") return static_cast<Result>(result);
  std::ifstream(device->folder / name) >> *value;
  return kSuccess;
}

Result read_text(Device device, const char* name, char* text, unsigned size) {
  std::string line;
  const Result result = read(device, name, &line);
  std::getline(std::ifstream(device->folder / name), line);
  if (result == kSuccess) std::snprintf(text, size, "%s", line.c_str());
  return result;
}

}  // namespace

Result nvmlInit_v2() {
  root = environment("RACKGAUGE_NVML_STANDIN");
  std::ofstream(std::string(environment("RACKGAUGE_NVML_STARTS")), std::ios::app) << '\n';
  devices.clear();
  while (exists(root / std::to_string(devices.size()))) devices.push_back({root / std::to_string(devices.size())});
  if (const Result health = health_of(root); health != kSuccess) return health;
  started = exists(root);
  return started ? kSuccess : kDriverNotLoaded;
}

Result nvmlShutdown() { return std::exchange(started, false) ? kSuccess : kUninitialized; }

const char* nvmlErrorString(Result result) {
  if (result == kResetRequired) return "GPU requires reset";
  return result == kGpuIsLost ? "GPU is lost" : "Unknown Error";
}

Result nvmlDeviceGetCount_v2(unsigned* count) {
  *count = devices.size();
  return started ? health_of(root) : kUninitialized;
}

Result nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  if (index >= devices.size()) return kInvalidArgument;
  *device = &devices[index];
  return kSuccess;
}

Result nvmlDeviceGetName(Device device, char* text, unsigned size) { return read_text(device, "name", text, size); }
Result nvmlDeviceGetUUID(Device device, char* text, unsigned size) { return read_text(device, "uuid", text, size); }
Result nvmlDeviceGetMinorNumber(Device device, unsigned* value) { return read(device, "minor", value); }
Result nvmlDeviceGetPowerUsage(Device device, unsigned* value) { return read(device, "power", value); }
Result nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned* value) { return read(device, "limit", value); }
Result nvmlDeviceGetTotalEnergyConsumption(Device device, Count* value) { return read(device, "energy", value); }
Result nvmlDeviceGetCurrentClocksThrottleReasons(Device device, Count* value) { return read(device, "reasons", value); }

Result nvmlDeviceGetTemperature(Device device, Sensor /*sensor*/, unsigned* value) {
  return read(device, "temperature", value);
}

Result nvmlDeviceGetClockInfo(Device device, Clock clock, unsigned* value) {
  return read(device, "clock" + std::to_string(clock), value);
}

Result nvmlDeviceGetTotalEccErrors(Device device, ErrorType type, EccCounter /*counter*/, Count* value) {
  return read(device, "ecc" + std::to_string(type), value);
}

Result nvmlDeviceGetUtilizationRates(Device device, Utilization* busy) {
  read(device, "memory_busy", &busy->memory);
  return read(device, "busy", &busy->gpu);
}

Result nvmlDeviceGetMemoryInfo_v2(Device device, Memory* memory) {
  if (memory->version != 0x02000028) return kInvalidArgument;
  read(device, "used", &memory->used);
  return read(device, "total", &memory->total);
}

Result nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned* count, Process* processes) {
  if (const Result health = health_of(device->folder); health != kSuccess) return health;
  std::ifstream file(device->folder / "processes");
  std::vector<Process> found;
  for (Process process{}; file >> process.pid >> process.memory;) found.push_back(process);
  if (std::exchange(*count, found.size()) < found.size()) return kInsufficientSize;
  std::copy(found.begin(), found.end(), processes);
  return kSuccess;
}

// The call itself succeeds, and each field has a result of its own. The rest of the value's union is left unclean.
Result nvmlDeviceGetFieldValues(Device device, int count, FieldValue* fields) {
  for (FieldValue& field : std::span(fields, count)) {
    unsigned value = 0;
    field.result = read(device, "field" + std::to_string(field.id), &value);
    field.type = kUnsigned;
    field.value = (kNotAvailable << 32) | value;
  }
  return kSuccess;
}

Result nvmlGpmQueryDeviceSupport(Device device, GpmSupport* support) {
  support->is_supported = exists(device->folder / "gpm") ? 1 : 0;
  return support->version == 1 ? kSuccess : kInvalidArgument;
}

Result nvmlGpmSampleAlloc(GpmSample* sample) {
  *sample = new OpaqueGpmSample();
  return kSuccess;
}

Result nvmlGpmSampleFree(GpmSample sample) {
  delete sample;
  return kSuccess;
}

Result nvmlGpmSampleGet(Device device, GpmSample sample) {
  *sample = {device, monotonic_ns()};
  return kSuccess;
}

Result nvmlGpmMetricsGet(GpmQuery* query) {
  if (query->version != 1 || query->earlier->device != query->later->device ||
      query->later->time - query->earlier->time <= 100 * kMillisecond)
    return kInvalidArgument;
  for (unsigned index = 0; index < query->count; ++index) {
    GpmMetric& metric = query->metrics.at(index);
    metric.result = read(query->later->device, "gpm/" + std::to_string(metric.id), &metric.value);
  }
  return kSuccess;
}

}  // namespace rackgauge::nvml
