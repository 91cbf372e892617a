// Stands in for NVML. Each GPU is a numbered folder under $RACKGAUGE_NVML_STANDIN, with a file for each figure, in
// NVML's units. A missing file is not supported, one that holds "error N" fails with that result, one that holds
// "crash" aborts, and a FIFO hangs.
// While a GPU has a file "broken", every live query fails with the result in it, but its handle, address, name, UUID
// and minor number still answer. Its file "handle" can make the handle fail. "broken" beside the folders makes the
// start and the count fail, and "version" there is the driver's. Each start adds a line to $RACKGAUGE_NVML_STARTS. From
// the start to the shutdown, a client has a shared flock on $RACKGAUGE_NVML_STANDIN, as it would have the GPUs' device
// files open. So a reset is an exclusive flock. A GPU's MIG devices are its folders "mig0" to "mig6".
#include <fcntl.h>
#include <sys/file.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <list>
#include <span>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "base/environment.h"
#include "base/fd.h"
#include "base/time.h"
#include "sources/nvml.h"

namespace rackgauge::nvml {

struct OpaqueDevice {
  std::filesystem::path folder;
};

struct OpaqueGpmSample {
  Device device = nullptr;
  Nanos time = 0;
  unsigned start = 0;  // A sample does not outlast its start of the library.
};

namespace {

constexpr Result kNotFound{6};
constexpr unsigned kMigPlaces = 7;

std::vector<OpaqueDevice> devices;
std::list<OpaqueDevice> mig_devices;
std::filesystem::path root;
bool started = false;
unsigned starts = 0;
Fd client_lock;

Result health_of(const std::filesystem::path& folder) {
  int result = kSuccess;
  std::ifstream(folder / "broken") >> result;
  return static_cast<Result>(result);
}

template <typename Value>
Result read(Device device, const std::string& name, Value* value) {
  if (!started) return kUninitialized;
  const bool is_live = name != "uuid" && name != "name" && name != "minor" && name != "pci" && name != "handle";
  if (const Result health = health_of(device->folder); is_live && health != kSuccess) return health;
  std::ifstream file(device->folder / name);
  std::string word;
  int result = 0;
  if (!file) return kNotSupported;
  if (file >> word >> result && word == "error") return static_cast<Result>(result);
  if (word == "crash") std::abort();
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

template <typename Enum>
Result read_enum(Device device, const std::string& name, Enum* value) {
  int number = 0;
  const Result result = read(device, name, &number);
  if (result == kSuccess) *value = static_cast<Enum>(number);
  return result;
}

// For a query with several answers, the files of all but the first may be left out.
template <typename Value>
Value read_or_zero(Device device, const std::string& name) {
  Value value{};
  read(device, name, &value);
  return value;
}

bool has_mig(Device device) { return read_or_zero<int>(device, "mig") != 0; }

bool has_ecc_off(Device device) {
  int mode = 0;
  return read(device, "ecc_mode", &mode) == kSuccess && mode == 0;
}

// The functions that came with drivers 535 to 565 are missing from the one that "version" names.
bool is_older_than(int branch) {
  int version = 0;
  return std::ifstream(root / "version") >> version && version < branch;
}

template <typename Info>
Result read_fabric(Device device, Info* info) {
  info->status = static_cast<Result>(read_or_zero<int>(device, "fabric_status"));
  const Result result = read_enum(device, "fabric", &info->state);
  if (info->state != kFabricCompleted) info->status = kUnknownError;
  return result;
}

}  // namespace

Result nvmlInit_v2() {
  root = environment("RACKGAUGE_NVML_STANDIN");
  std::ofstream(std::string(environment("RACKGAUGE_NVML_STARTS")), std::ios::app) << '\n';
  devices.clear();
  mig_devices.clear();
  while (exists(root / std::to_string(devices.size()))) devices.push_back({root / std::to_string(devices.size())});
  if (const Result health = health_of(root); health != kSuccess) return health;
  started = exists(root);
  ++starts;
  client_lock = Fd(open(root.c_str(), O_RDONLY | O_CLOEXEC));
  if (client_lock.valid()) flock(client_lock.get(), LOCK_SH);
  return started ? kSuccess : kDriverNotLoaded;
}

Result nvmlShutdown() {
  client_lock = Fd();
  return std::exchange(started, false) ? kSuccess : kUninitialized;
}

Result nvmlSystemGetDriverVersion(char* text, unsigned size) {
  std::string version;
  if (!(std::ifstream(root / "version") >> version)) return kNotSupported;
  std::snprintf(text, size, "%s", version.c_str());
  return kSuccess;
}

const char* nvmlErrorString(Result result) {
  if (result == kDriverMismatch) return "Driver/library version mismatch";
  if (result == kNoPermission) return "Insufficient Permissions";
  if (result == kResetRequired) return "GPU requires reset";
  return result == kGpuIsLost ? "GPU is lost" : "Unknown Error";
}

Result nvmlDeviceGetCount_v2(unsigned* count) {
  *count = devices.size();
  return started ? health_of(root) : kUninitialized;
}

Result nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  if (index >= devices.size()) return kInvalidArgument;
  int unused = 0;
  const Result result = read(&devices[index], "handle", &unused);
  if (result != kNotSupported && result != kSuccess) return result;
  *device = &devices[index];
  return kSuccess;
}

Result nvmlDeviceGetPciInfo_v3(Device device, PciInfo* info) {
  std::string address;
  if (const Result result = read(device, "pci", &address); result != kSuccess) return result;
  char colon = 0;
  std::istringstream(address) >> std::hex >> info->domain >> colon >> info->bus >> colon >> info->device;
  std::snprintf(info->bus_id.data(), info->bus_id.size(), "%08X:%02X:%02X.0", info->domain, info->bus, info->device);
  return kSuccess;
}

Result nvmlDeviceGetName(Device device, char* text, unsigned size) { return read_text(device, "name", text, size); }
Result nvmlDeviceGetUUID(Device device, char* text, unsigned size) { return read_text(device, "uuid", text, size); }
Result nvmlDeviceGetMinorNumber(Device device, unsigned* value) { return read(device, "minor", value); }
Result nvmlDeviceGetPowerUsage(Device device, unsigned* value) { return read(device, "power", value); }
Result nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned* value) { return read(device, "limit", value); }
Result nvmlDeviceGetTotalEnergyConsumption(Device device, Count* value) { return read(device, "energy", value); }
Result nvmlDeviceGetPcieReplayCounter(Device device, unsigned* value) { return read(device, "replays", value); }
Result nvmlDeviceGetCurrPcieLinkGeneration(Device device, unsigned* value) { return read(device, "gen", value); }
Result nvmlDeviceGetMaxPcieLinkGeneration(Device device, unsigned* value) { return read(device, "max_gen", value); }
Result nvmlDeviceGetCurrPcieLinkWidth(Device device, unsigned* value) { return read(device, "width", value); }
Result nvmlDeviceGetMaxPcieLinkWidth(Device device, unsigned* value) { return read(device, "max_width", value); }

Result nvmlDeviceGetVbiosVersion(Device device, char* text, unsigned size) {
  return read_text(device, "vbios", text, size);
}

Result nvmlDeviceGetPersistenceMode(Device device, EnableState* mode) { return read_enum(device, "persistence", mode); }

Result nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  read(device, "mig", pending);
  return read(device, "mig", current);
}

Result nvmlDeviceGetMaxMigDeviceCount(Device device, unsigned* count) {
  *count = exists(device->folder / "mig") ? kMigPlaces : 0;
  return started ? health_of(device->folder) : kUninitialized;
}

Result nvmlDeviceGetMigDeviceHandleByIndex(Device device, unsigned index, Device* mig_device) {
  if (!has_mig(device)) return kNotSupported;
  if (index >= kMigPlaces) return kInvalidArgument;
  const std::filesystem::path folder = device->folder / ("mig" + std::to_string(index));
  if (!exists(folder)) return kNotFound;
  *mig_device = &mig_devices.emplace_back(OpaqueDevice{folder});
  return kSuccess;
}

Result nvmlDeviceGetCurrentClocksEventReasons(Device device, Count* value) {
  return is_older_than(535) ? kFunctionNotFound : read(device, "reasons", value);
}

Result nvmlDeviceGetCurrentClocksThrottleReasons(Device device, Count* value) {
  return is_older_than(580) ? read(device, "reasons", value) : kDeprecated;
}

Result nvmlDeviceGetTemperatureV(Device device, Temperature* value) {
  if (is_older_than(565)) return kFunctionNotFound;
  return value->version == 0x0100000c ? read(device, "temperature", &value->celsius) : kStructMismatch;
}

Result nvmlDeviceGetTemperature(Device device, Sensor /*sensor*/, unsigned* value) {
  return is_older_than(580) ? read(device, "temperature", value) : kDeprecated;
}

Result nvmlDeviceGetClockInfo(Device device, Clock clock, unsigned* value) {
  return read(device, "clock" + std::to_string(clock), value);
}

Result nvmlDeviceGetEccMode(Device device, EnableState* current, EnableState* pending) {
  read_enum(device, "ecc_mode", pending);
  return read_enum(device, "ecc_mode", current);
}

Result nvmlDeviceGetTotalEccErrors(Device device, ErrorType type, EccCounter counter, Count* value) {
  if (has_ecc_off(device)) return kNotSupported;
  return read(device, (counter == kLifetime ? "lifetime_ecc" : "ecc") + std::to_string(type), value);
}

Result nvmlDeviceGetMemoryErrorCounter(Device device, ErrorType type, EccCounter counter, MemoryLocation location,
                                       Count* value) {
  if (location != kSram || has_ecc_off(device) || (counter == kSinceDriverLoad && has_mig(device)))
    return kNotSupported;
  return read(device, (counter == kLifetime ? "lifetime_sram" : "sram") + std::to_string(type), value);
}

Result nvmlDeviceGetSramEccErrorStatus(Device device, SramStatus* status) {
  return status->version == 0x01000068 ? read(device, "sram_threshold", &status->is_past_threshold) : kStructMismatch;
}

Result nvmlDeviceGetRemappedRows(Device device, unsigned* correctable, unsigned* uncorrectable, unsigned* pending,
                                 unsigned* failed) {
  if (has_mig(device)) return kNotSupported;
  *uncorrectable = read_or_zero<unsigned>(device, "rows1");
  *pending = read_or_zero<unsigned>(device, "rows_pending");
  *failed = read_or_zero<unsigned>(device, "rows_failed");
  return read(device, "rows0", correctable);
}

Result nvmlDeviceGetRetiredPages(Device device, RetirementCause cause, unsigned* count, Count* addresses) {
  if (addresses == nullptr) return kInvalidArgument;
  const unsigned room = *count;
  if (const Result result = read(device, "pages" + std::to_string(cause), count); result != kSuccess) return result;
  if (room < *count) return kInsufficientSize;
  std::fill_n(addresses, *count, Count{0});
  return kSuccess;
}

Result nvmlDeviceGetRetiredPagesPendingStatus(Device device, EnableState* pending) {
  return read_enum(device, "pages_pending", pending);
}

// The file has a digit for each link that the GPU has: 1 if it is active, 0 if not, and 2 if it sleeps.
Result nvmlDeviceGetNvLinkState(Device device, unsigned link, EnableState* state) {
  std::string links;
  if (const Result result = read(device, "nvlinks", &links); result != kSuccess) return result;
  if (link >= links.size()) return kInvalidArgument;
  *state = links[link] == '1' && !has_mig(device) ? kFeatureOn : kFeatureOff;
  return kSuccess;
}

// "nvlink_errors2.7" is counter 2 of link 7. A GPU with "nvlink_errors" has that count in all the others.
Result nvmlDeviceGetNvLinkErrorCounter(Device device, unsigned link, LinkCounter counter, Count* value) {
  const Result result = read(device, "nvlink_errors" + std::to_string(counter) + "." + std::to_string(link), value);
  return result == kNotSupported ? read(device, "nvlink_errors", value) : result;
}

Result nvmlDeviceGetGpuFabricInfo(Device device, FirstFabricInfo* info) { return read_fabric(device, info); }

Result nvmlDeviceGetGpuFabricInfoV(Device device, FabricInfo* info) {
  if (is_older_than(550)) return kFunctionNotFound;
  if (info->version != 0x02000024) return kStructMismatch;
  info->health = read_or_zero<unsigned>(device, "fabric_health");
  return read_fabric(device, info);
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

// The call itself succeeds, and each field has a result of its own. "field208.7" is that field for link 7. The rest of
// the value's union is left unclean.
Result nvmlDeviceGetFieldValues(Device device, int count, FieldValue* fields) {
  for (FieldValue& field : std::span(fields, count)) {
    const std::string name = "field" + std::to_string(field.id);
    Count value = 0;
    field.result = read(device, name + "." + std::to_string(field.scope), &value);
    if (field.result == kNotSupported) field.result = read(device, name, &value);
    if (std::string links; field.id == kLinkState) {
      field.result = read(device, "nvlinks", &links);
      value = field.scope < links.size() ? links[field.scope] - '0' : 0;
    }
    field.type = value >> 32 == 0 ? kUnsigned : kUnsignedLongLong;
    field.value = field.type == kUnsigned ? (kNotAvailable << 32) | value : value;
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
  if (!started) std::abort();
  delete sample;
  return kSuccess;
}

Result nvmlGpmSampleGet(Device device, GpmSample sample) {
  *sample = {device, monotonic_ns(), starts};
  return started ? kSuccess : kUninitialized;
}

Result nvmlGpmMetricsGet(GpmQuery* query) {
  if (query->version != 1 || query->earlier->device != query->later->device || query->earlier->start != starts ||
      query->later->time - query->earlier->time <= 100 * kMillisecond)
    return kInvalidArgument;
  for (unsigned index = 0; index < query->count; ++index) {
    GpmMetric& metric = query->metrics.at(index);
    metric.result = read(query->later->device, "gpm/" + std::to_string(metric.id), &metric.value);
  }
  return kSuccess;
}

}  // namespace rackgauge::nvml
