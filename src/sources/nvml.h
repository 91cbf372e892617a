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
  kInsufficientPower = 8,
  kDriverNotLoaded = 9,
  kIrqIssue = 11,
  kFunctionNotFound = 13,
  kGpuIsLost = 15,
  kResetRequired = 16,
  kBlockedBySystem = 17,
  kDriverMismatch = 18,
  kStructMismatch = 25,
  kDeprecated = 26,
  kGpuNotFound = 28,
  kUnknownError = 999,
};

enum Clock : int { kClockSm = 1, kClockMemory = 2 };
enum ErrorType : int { kCorrected = 0, kUncorrected = 1 };
enum EccCounter : int { kSinceDriverLoad = 0, kLifetime = 1 };
enum MemoryLocation : int { kSram = 7 };
enum RetirementCause : int { kSingleBitErrors = 0, kDoubleBitError = 1 };
enum EnableState : int { kFeatureOff = 0, kFeatureOn = 1 };
enum LinkCounter : int { kLinkReplays = 0, kLinkRecoveries = 1, kLinkFlitCrc = 2, kLinkDataCrc = 3 };
enum FabricState : unsigned char { kNoFabric = 0, kFabricNotStarted = 1, kFabricInProgress = 2, kFabricCompleted = 3 };
enum Sensor : int { kGpuDie = 0 };
enum ValueType : int { kDouble = 0, kUnsigned = 1, kUnsignedLongLong = 3, kSignedInt = 5, kUnsignedShort = 6 };
enum RecoveryAction : unsigned { kNoAction = 0, kResetGpu = 1, kRebootNode = 2, kDrainP2p = 3, kDrainAndReset = 4 };

enum FieldId : unsigned {
  kPowerCapTime = 74,
  kThermalPolicyTime = 75,
  kMemoryTemperature = 82,
  // These four take a link as their scope. The counts are those of NVLink 5.
  kLinkState = 165,
  kLinkReceiveErrors = 208,
  kLinkIntegrityErrors = 211,
  kLinkRecoveryEvents = 215,
  kRecoveryAction = 230,
  // Before driver 580.82 these three were lower by kThrottleFieldShift, and these numbers meant other things.
  kSoftwareThermalTime = 269,
  kHardwareThermalTime = 270,
  kPowerBrakeTime = 271,
};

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
inline constexpr unsigned kMostLinks = 18;
inline constexpr unsigned kLinkAsleep = 2;
inline constexpr unsigned kThrottleFieldShift = 18;

// The reasons for a lowered clock.
inline constexpr Count kPowerCapBit = 0x4;
inline constexpr Count kHardwareSlowdownBit = 0x8;
inline constexpr Count kSoftwareThermalBit = 0x20;
inline constexpr Count kHardwareThermalBit = 0x40;
inline constexpr Count kPowerBrakeBit = 0x80;

// Where FabricInfo::health has each answer. The first two have two bits, and the last has four.
inline constexpr unsigned kDegradedShift = 0;
inline constexpr unsigned kRouteUnhealthyShift = 4;
inline constexpr unsigned kMisconfiguredShift = 8;
inline constexpr unsigned kHealthSaysYes = 1;
inline constexpr unsigned kWellConfigured = 1;  // Each higher number is a kind of mistake.

struct PciInfo {
  std::array<char, 16> short_bus_id;
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned device_id;
  unsigned subsystem_id;
  std::array<char, 32> bus_id;
};

struct Temperature {
  unsigned version = sizeof(Temperature) | 1U << 24;
  Sensor sensor = kGpuDie;
  int celsius = 0;
};

struct SramStatus {
  unsigned version = sizeof(SramStatus) | 1U << 24;
  std::array<Count, 11> counts{};
  unsigned is_past_threshold = 0;
};

struct FirstFabricInfo {
  std::array<unsigned char, 16> cluster{};
  Result status = kSuccess;  // It means something only once the state is kFabricCompleted.
  unsigned clique = 0;
  FabricState state = kNoFabric;
};

// Version 2, which more drivers take than the latest.
struct FabricInfo {
  unsigned version = sizeof(FabricInfo) | 2U << 24;
  std::array<unsigned char, 16> cluster{};
  Result status = kSuccess;
  unsigned clique = 0;
  FabricState state = kNoFabric;
  unsigned health = 0;
};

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
Result nvmlSystemGetDriverVersion(char*, unsigned);
Result nvmlDeviceGetMaxMigDeviceCount(Device, unsigned*);
Result nvmlDeviceGetMigDeviceHandleByIndex(Device, unsigned, Device*);
Result nvmlDeviceGetCount_v2(unsigned*);
Result nvmlDeviceGetHandleByIndex_v2(unsigned, Device*);
Result nvmlDeviceGetName(Device, char*, unsigned);
Result nvmlDeviceGetUUID(Device, char*, unsigned);
Result nvmlDeviceGetVbiosVersion(Device, char*, unsigned);
Result nvmlDeviceGetPciInfo_v3(Device, PciInfo*);
Result nvmlDeviceGetPersistenceMode(Device, EnableState*);
Result nvmlDeviceGetMigMode(Device, unsigned*, unsigned*);
Result nvmlDeviceGetMinorNumber(Device, unsigned*);
Result nvmlDeviceGetUtilizationRates(Device, Utilization*);
Result nvmlDeviceGetMemoryInfo_v2(Device, Memory*);
Result nvmlDeviceGetClockInfo(Device, Clock, unsigned*);
Result nvmlDeviceGetPowerUsage(Device, unsigned*);
Result nvmlDeviceGetEnforcedPowerLimit(Device, unsigned*);
Result nvmlDeviceGetTotalEnergyConsumption(Device, Count*);
Result nvmlDeviceGetTemperature(Device, Sensor, unsigned*);
Result nvmlDeviceGetTemperatureV(Device, Temperature*);
Result nvmlDeviceGetEccMode(Device, EnableState*, EnableState*);
Result nvmlDeviceGetMemoryErrorCounter(Device, ErrorType, EccCounter, MemoryLocation, Count*);
Result nvmlDeviceGetSramEccErrorStatus(Device, SramStatus*);
Result nvmlDeviceGetRemappedRows(Device, unsigned*, unsigned*, unsigned*, unsigned*);
Result nvmlDeviceGetRetiredPages(Device, RetirementCause, unsigned*, Count*);
Result nvmlDeviceGetRetiredPagesPendingStatus(Device, EnableState*);
Result nvmlDeviceGetTotalEccErrors(Device, ErrorType, EccCounter, Count*);
Result nvmlDeviceGetPcieReplayCounter(Device, unsigned*);
Result nvmlDeviceGetCurrPcieLinkGeneration(Device, unsigned*);
Result nvmlDeviceGetMaxPcieLinkGeneration(Device, unsigned*);
Result nvmlDeviceGetCurrPcieLinkWidth(Device, unsigned*);
Result nvmlDeviceGetMaxPcieLinkWidth(Device, unsigned*);
Result nvmlDeviceGetNvLinkState(Device, unsigned, EnableState*);
Result nvmlDeviceGetNvLinkErrorCounter(Device, unsigned, LinkCounter, Count*);
Result nvmlDeviceGetGpuFabricInfo(Device, FirstFabricInfo*);
Result nvmlDeviceGetGpuFabricInfoV(Device, FabricInfo*);
Result nvmlDeviceGetCurrentClocksEventReasons(Device, Count*);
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
