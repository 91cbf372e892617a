// The part of NVIDIA's management library that we call. A test compares it with NVIDIA's header.
#pragma once

#include <array>

namespace rackgauge::nvml {

enum Result : int {
  kSuccess = 0,
  kUninitialized = 1,
  kInvalidArgument = 2,
  kNotSupported = 3,
  kNoPermission = 4,
  kInsufficientSize = 7,
  kDriverNotLoaded = 9,
  kGpuIsLost = 15,
  kResetRequired = 16,
};

enum Clock : int { kClockSm = 1, kClockMemory = 2 };
enum ErrorType : int { kCorrected = 0, kUncorrected = 1 };
enum EccCounter : int { kSinceDriverLoad = 0 };
enum Sensor : int { kGpuDie = 0 };
enum FieldId : unsigned { kRecoveryAction = 230 };
enum ValueType : int { kDouble = 0, kUnsigned = 1, kUnsignedShort = 6 };
enum RecoveryAction : unsigned { kNoAction = 0, kResetGpu = 1, kRebootNode = 2, kDrainP2p = 3, kDrainAndReset = 4 };

enum GpmMetricId : unsigned {
  kGraphics = 1,
  kSm = 2,
  kSmOccupancy = 3,
  kTensor = 5,
  kDram = 10,
  kFp64 = 11,
  kFp32 = 12,
  kFp16 = 13,
  kPcieTx = 20,
  kPcieRx = 21,
  kNvlinkRx = 60,
  kNvlinkTx = 61,
};

using Device = struct OpaqueDevice*;
using GpmSample = struct OpaqueGpmSample*;
using Count = unsigned long long;

inline constexpr unsigned kTextSize = 96;
inline constexpr Count kNotAvailable = ~Count{0};

struct Utilization {
  unsigned gpu;
  unsigned memory;
};

struct Memory {
  unsigned version = sizeof(Memory) | 2U << 24;
  Count total = 0;
  Count reserved = 0;
  Count free = 0;
  Count used = 0;
};

struct Process {
  unsigned pid;
  Count memory;
  unsigned gpu_instance;
  unsigned compute_instance;
};

struct FieldValue {
  unsigned id = 0;
  unsigned scope = 0;
  long long timestamp = 0;
  long long latency = 0;
  ValueType type = kDouble;
  Result result = kNotSupported;
  Count value = 0;  // A union of the types, so a narrower one fills only the first bytes.
};

struct GpmSupport {
  unsigned version = 1;
  unsigned is_supported = 0;
};

struct GpmMetric {
  unsigned id;
  Result result;
  double value;
  std::array<char*, 3> names;
};

struct GpmQuery {
  unsigned version = 1;
  unsigned count = 0;
  GpmSample earlier = nullptr;
  GpmSample later = nullptr;
  // NVIDIA's array grows with each release, under the same version. It had 333 in CUDA 13.2.
  std::array<GpmMetric, 1024> metrics{};
};

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
Result nvmlInit_v2();
Result nvmlShutdown();
const char* nvmlErrorString(Result);
Result nvmlDeviceGetCount_v2(unsigned*);
Result nvmlDeviceGetHandleByIndex_v2(unsigned, Device*);
Result nvmlDeviceGetName(Device, char*, unsigned);
Result nvmlDeviceGetUUID(Device, char*, unsigned);
Result nvmlDeviceGetMinorNumber(Device, unsigned*);
Result nvmlDeviceGetUtilizationRates(Device, Utilization*);
Result nvmlDeviceGetMemoryInfo_v2(Device, Memory*);
Result nvmlDeviceGetClockInfo(Device, Clock, unsigned*);
Result nvmlDeviceGetPowerUsage(Device, unsigned*);
Result nvmlDeviceGetEnforcedPowerLimit(Device, unsigned*);
Result nvmlDeviceGetTotalEnergyConsumption(Device, Count*);
Result nvmlDeviceGetTemperature(Device, Sensor, unsigned*);
Result nvmlDeviceGetTotalEccErrors(Device, ErrorType, EccCounter, Count*);
Result nvmlDeviceGetPcieReplayCounter(Device, unsigned*);
Result nvmlDeviceGetCurrentClocksThrottleReasons(Device, Count*);
Result nvmlDeviceGetComputeRunningProcesses_v3(Device, unsigned*, Process*);
Result nvmlDeviceGetFieldValues(Device, int, FieldValue*);
Result nvmlGpmQueryDeviceSupport(Device, GpmSupport*);
Result nvmlGpmSampleAlloc(GpmSample*);
Result nvmlGpmSampleFree(GpmSample);
Result nvmlGpmSampleGet(Device, GpmSample);
Result nvmlGpmMetricsGet(GpmQuery*);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace rackgauge::nvml
