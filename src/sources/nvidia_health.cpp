#include "sources/nvidia_health.h"

#include <bit>

#include "base/time.h"

namespace rackgauge::sources {
namespace {

using node::NvidiaFault;

constexpr auto kThrottleReasons = std::to_array<Named<nvml::Count>>({{"power_cap", nvml::kPowerCapBit},
                                                                     {"hardware", nvml::kHardwareSlowdownBit},
                                                                     {"software_thermal", nvml::kSoftwareThermalBit},
                                                                     {"hardware_thermal", nvml::kHardwareThermalBit},
                                                                     {"power_brake", nvml::kPowerBrakeBit}});
constexpr auto kThrottleTotals = std::to_array<Named<unsigned>>({{"software_thermal", nvml::kSoftwareThermalTime},
                                                                 {"hardware_thermal", nvml::kHardwareThermalTime},
                                                                 {"power_brake", nvml::kPowerBrakeTime}});
constexpr auto kNvLinkCounters = std::to_array<Named<nvml::LinkCounter>>({{"replay", nvml::kLinkReplays},
                                                                          {"recovery", nvml::kLinkRecoveries},
                                                                          {"crc_flit", nvml::kLinkFlitCrc},
                                                                          {"crc_data", nvml::kLinkDataCrc}});
constexpr auto kNvLink5Counters = std::to_array<Named<unsigned>>({{"receive", nvml::kLinkReceiveErrors},
                                                                  {"integrity", nvml::kLinkIntegrityErrors},
                                                                  {"recovery", nvml::kLinkRecoveryEvents}});
constexpr auto kRetirementCauses = std::to_array<Named<nvml::RetirementCause>>(
    {{"correctable", nvml::kSingleBitErrors}, {"uncorrectable", nvml::kDoubleBitError}});

// A driver's release, as the first two numbers of its version.
using DriverRelease = std::pair<unsigned, unsigned>;
constexpr DriverRelease kFirstWithThrottleTotals{575, 0};
constexpr DriverRelease kFirstWithMovedThrottleTotals{580, 82};

std::optional<DriverRelease> driver_release_of(std::string_view version) {
  const std::vector<std::string_view> parts = split(version, '.');
  if (parts.size() < 2) return std::nullopt;
  const std::optional<unsigned> branch = parse_number<unsigned>(parts[0]);
  const std::optional<unsigned> build = parse_number<unsigned>(parts[1]);
  return branch && build ? std::optional(DriverRelease(*branch, *build)) : std::nullopt;
}

bool is_unsupported(nvml::Result result) {
  return result == nvml::kNotSupported || result == nvml::kFunctionNotFound || result == nvml::kStructMismatch ||
         result == nvml::kDeprecated;
}

bool is_refusal(nvml::Result result) { return result == nvml::kNoPermission || result == nvml::kBlockedBySystem; }

std::optional<uint64_t> number_in(const nvml::FieldValue& field) {
  switch (field.type) {
    case nvml::kDouble: {
      const auto real = std::bit_cast<double>(field.value);
      return real >= 0 && real < 0x1p64 ? std::optional(static_cast<uint64_t>(real)) : std::nullopt;
    }
    case nvml::kUnsignedShort:
      return static_cast<uint16_t>(field.value);
    case nvml::kUnsigned:
    case nvml::kSignedInt:
      return static_cast<uint32_t>(field.value);
    default:
      return field.value;
  }
}

std::optional<bool> is_feature_on(std::optional<nvml::EnableState> state) {
  return state ? std::optional(*state != nvml::kFeatureOff) : std::nullopt;
}

}  // namespace

NvidiaFault fault_of(nvml::Result result) {
  switch (result) {
    case nvml::kGpuIsLost:
      return NvidiaFault::kLost;
    case nvml::kResetRequired:
      return NvidiaFault::kNeedsReset;
    case nvml::kInsufficientPower:
      return NvidiaFault::kNoPower;
    case nvml::kIrqIssue:
      return NvidiaFault::kNoInterrupt;
    default:
      return NvidiaFault::kNone;
  }
}

NvidiaAdvice advice_for(NvidiaFault fault) {
  constexpr std::string_view kPowerCycle = "see dmesg, and power-cycle the node; if the fault recurs, replace the GPU";
  switch (fault) {
    case NvidiaFault::kNone:
      break;
    case NvidiaFault::kLost:
      return {"GPU is lost", kPowerCycle};
    case NvidiaFault::kNeedsReset:
      return advice_for_recovery(nvml::kResetGpu);
    case NvidiaFault::kNoPower:
      return {"the GPU's power cables are not attached", "power the node off, and reseat the cables"};
    case NvidiaFault::kNoInterrupt:
      return {"the GPU's interrupts do not arrive", "see dmesg, and reboot the node"};
    case NvidiaFault::kUnresponsive:
      return {"every NVML query fails", kPowerCycle};
    case NvidiaFault::kUnlisted:
      return {"PCI shows the GPU, but NVML does not", "look in dmesg for RmInitAdapter, and power-cycle the node"};
    case NvidiaFault::kNotOnBus:
      return {"NVML lists the GPU, but PCI does not", kPowerCycle};
  }
  return {};
}

NvidiaAdvice advice_for_recovery(unsigned action) {
  switch (action) {
    case nvml::kNoAction:
      return {};
    case nvml::kResetGpu:
      return {"the GPU needs a reset", "end the GPU's jobs, and run 'nvidia-smi --gpu-reset'"};
    case nvml::kRebootNode:
      return {"the GPU needs a reboot of the node", "drain the node, and reboot it"};
    case nvml::kDrainP2p:
      return {"the GPU needs its peer-to-peer traffic stopped",
              "end the GPU's jobs, and see what 'nvidia-smi -q' then asks for"};
    case nvml::kDrainAndReset:
      return {"the GPU needs its jobs drained, and then a reset",
              "let the GPU's jobs end, and run 'nvidia-smi --gpu-reset'"};
    default:
      return {"the GPU needs to be recovered", "see what 'nvidia-smi -q' asks for"};
  }
}

NvidiaReader::NvidiaReader(NvmlLibrary& library, unsigned index) : gpu{.index = index}, library_(library) {
  const nvml::Result result = NVML_CALL(library_, nvmlDeviceGetHandleByIndex_v2, index, &device_);
  is_open_ = worked(result);
  if (!is_open_) {
    if (failures_.empty()) failures_.push_back({topic_, result});
    // A GPU that has fallen off the bus often gives only "Unknown Error" here.
    if (result == nvml::kUnknownError || result == nvml::kGpuNotFound) gpu.fault = NvidiaFault::kUnresponsive;
    return;
  }
  // NVML's own spelling has eight digits of domain, and capitals.
  if (const auto place = NVML_ASK(*this, nvml::PciInfo, nvmlDeviceGetPciInfo_v3))
    gpu.pci = fmt::format("{:04x}:{:02x}:{:02x}.0", place->domain, place->bus, place->device);
}

bool NvidiaReader::worked(nvml::Result result) {
  if (result == nvml::kSuccess) {
    ++answers_;
    return true;
  }
  if (is_unsupported(result)) return false;
  if (gpu.fault == NvidiaFault::kNone) gpu.fault = fault_of(result);
  failures_.push_back({topic_, result});
  return false;
}

// A driver or GPU that lacks a field, a link or a kind of memory may call its number invalid.
bool NvidiaReader::worked_if_known(nvml::Result result) { return result != nvml::kInvalidArgument && worked(result); }

std::optional<uint64_t> NvidiaReader::field(unsigned id, unsigned scope) {
  nvml::FieldValue value{.id = id, .scope = scope};
  const nvml::Result result = NVML_CALL(library_, nvmlDeviceGetFieldValues, device_, 1, &value);
  return worked_if_known(result == nvml::kSuccess ? value.result : result) ? number_in(value) : std::nullopt;
}

void NvidiaReader::read_health() {
  read_identity();
  read_modes();
  answers_ = 0;
  const auto earlier_failures = static_cast<ptrdiff_t>(failures_.size());
  read_pcie();
  read_temperatures();
  topic_ = NvidiaTopic::kThrottling;
  read_throttle_reasons();
  read_throttle_totals();
  if (const auto milliwatts = NVML_ASK(*this, unsigned, nvmlDeviceGetEnforcedPowerLimit))
    gpu.power_limit_watts = *milliwatts / 1e3;
  read_ecc();
  read_repairs();
  read_fabric();
  topic_ = NvidiaTopic::kOther;
  const auto is_error = [](const NvidiaFailure& failure) { return !is_refusal(failure.result); };
  if (gpu.fault == NvidiaFault::kNone && answers_ == 0 &&
      std::any_of(failures_.begin() + earlier_failures, failures_.end(), is_error))
    gpu.fault = NvidiaFault::kUnresponsive;
}

void NvidiaReader::read_identity() {
  topic_ = NvidiaTopic::kOther;
  std::array<char, nvml::kTextSize + 1> text{};
  if (worked(NVML_CALL(library_, nvmlDeviceGetUUID, device_, text.data(), nvml::kTextSize))) gpu.uuid = text.data();
  if (worked(NVML_CALL(library_, nvmlDeviceGetName, device_, text.data(), nvml::kTextSize))) gpu.model = text.data();
  if (worked(NVML_CALL(library_, nvmlDeviceGetVbiosVersion, device_, text.data(), nvml::kTextSize)))
    gpu.vbios = text.data();
}

void NvidiaReader::read_modes() {
  topic_ = NvidiaTopic::kState;
  if (const auto action = field(nvml::kRecoveryAction)) gpu.recovery_action = static_cast<unsigned>(*action);
  unsigned mig = 0;
  if (NVML_ASK(*this, unsigned, nvmlDeviceGetMigMode, &mig)) gpu.has_mig = mig != 0;
  topic_ = NvidiaTopic::kPersistence;
  gpu.is_persistent = is_feature_on(NVML_ASK(*this, nvml::EnableState, nvmlDeviceGetPersistenceMode));
}

void NvidiaReader::read_pcie() {
  topic_ = NvidiaTopic::kOther;
  if (const auto busy = NVML_ASK(*this, nvml::Utilization, nvmlDeviceGetUtilizationRates))
    gpu.busy_ratio = busy->gpu / 100.0;
  gpu.link_generation = NVML_ASK(*this, unsigned, nvmlDeviceGetCurrPcieLinkGeneration);
  gpu.most_link_generation = NVML_ASK(*this, unsigned, nvmlDeviceGetMaxPcieLinkGeneration);
  gpu.link_lanes = NVML_ASK(*this, unsigned, nvmlDeviceGetCurrPcieLinkWidth);
  gpu.most_link_lanes = NVML_ASK(*this, unsigned, nvmlDeviceGetMaxPcieLinkWidth);
  topic_ = NvidiaTopic::kReplays;
  gpu.pcie_replays = NVML_ASK(*this, unsigned, nvmlDeviceGetPcieReplayCounter);
}

void NvidiaReader::read_temperatures() {
  topic_ = NvidiaTopic::kOther;
  nvml::Temperature die;
  const nvml::Result result = NVML_CALL(library_, nvmlDeviceGetTemperatureV, device_, &die);
  if (worked(result)) gpu.celsius = die.celsius;
  if (is_unsupported(result)) gpu.celsius = NVML_ASK(*this, unsigned, nvmlDeviceGetTemperature, nvml::kGpuDie);
  // A GPU without that sensor may give 0.
  if (const auto memory = field(nvml::kMemoryTemperature); memory > 0U)
    gpu.memory_celsius = static_cast<double>(*memory);
}

void NvidiaReader::read_throttle_reasons() {
  nvml::Count reasons = 0;
  nvml::Result result = NVML_CALL(library_, nvmlDeviceGetCurrentClocksEventReasons, device_, &reasons);
  if (is_unsupported(result))
    result = NVML_CALL(library_, nvmlDeviceGetCurrentClocksThrottleReasons, device_, &reasons);
  if (!worked(result)) return;
  for (const auto& [name, bit] : kThrottleReasons) gpu.throttled[std::string(name)] = (reasons & bit) != 0;
}

void NvidiaReader::read_throttle_totals() {
  const auto read = [&](std::string_view name, unsigned id) {
    if (const auto time = field(id)) gpu.throttled_s[std::string(name)] = static_cast<double>(*time) / kSecond;
  };
  read("power_cap", nvml::kPowerCapTime);
  const DriverRelease release = driver_release_of(library_.driver_version()).value_or(kFirstWithMovedThrottleTotals);
  if (release < kFirstWithThrottleTotals) return read("software_thermal", nvml::kThermalPolicyTime);
  const unsigned shift = release < kFirstWithMovedThrottleTotals ? nvml::kThrottleFieldShift : 0;
  for (const auto& [name, id] : kThrottleTotals) read(name, id - shift);
}

void NvidiaReader::read_ecc() {
  topic_ = NvidiaTopic::kMemory;
  node::NvidiaMemory& memory = gpu.memory;
  nvml::EnableState mode = nvml::kFeatureOff;
  if (NVML_ASK(*this, nvml::EnableState, nvmlDeviceGetEccMode, &mode)) memory.has_ecc = is_feature_on(mode);
  const auto total = [&](nvml::ErrorType type, nvml::EccCounter since) {
    return NVML_ASK(*this, nvml::Count, nvmlDeviceGetTotalEccErrors, type, since);
  };
  memory.volatile_corrected = total(nvml::kCorrected, nvml::kSinceDriverLoad);
  memory.volatile_uncorrected = total(nvml::kUncorrected, nvml::kSinceDriverLoad);
  memory.uncorrected = total(nvml::kUncorrected, nvml::kLifetime);
  const auto in_sram = [&](nvml::EccCounter since) -> std::optional<uint64_t> {
    nvml::Count count = 0;
    if (!worked_if_known(NVML_CALL(library_, nvmlDeviceGetMemoryErrorCounter, device_, nvml::kUncorrected, since,
                                   nvml::kSram, &count)))
      return std::nullopt;
    return count;
  };
  memory.volatile_sram_uncorrected = in_sram(nvml::kSinceDriverLoad);
  memory.sram_uncorrected = in_sram(nvml::kLifetime);
  // Only root may ask. Other users still get the counts that the threshold applies to.
  nvml::SramStatus status;
  const nvml::Result result = NVML_CALL(library_, nvmlDeviceGetSramEccErrorStatus, device_, &status);
  if (!is_refusal(result) && worked(result)) memory.is_past_sram_threshold = status.is_past_threshold != 0;
}

void NvidiaReader::read_repairs() {
  node::NvidiaMemory& memory = gpu.memory;
  unsigned correctable = 0;
  unsigned uncorrectable = 0;
  unsigned pending = 0;
  if (const auto failed =
          NVML_ASK(*this, unsigned, nvmlDeviceGetRemappedRows, &correctable, &uncorrectable, &pending)) {
    memory.remapped_rows = {{"correctable", correctable}, {"uncorrectable", uncorrectable}};
    memory.is_remap_pending = pending != 0;
    memory.has_remap_failed = *failed != 0;
  }
  for (const auto& [name, cause] : kRetirementCauses) {
    // Given a buffer of size 0, NVML returns the number of retired pages.
    unsigned pages = 0;
    nvml::Count address = 0;
    const nvml::Result result = NVML_CALL(library_, nvmlDeviceGetRetiredPages, device_, cause, &pages, &address);
    if (result == nvml::kInsufficientSize || worked(result)) memory.retired_pages[std::string(name)] = pages;
  }
  memory.is_retirement_pending =
      is_feature_on(NVML_ASK(*this, nvml::EnableState, nvmlDeviceGetRetiredPagesPendingStatus));
}

void NvidiaReader::read_fabric() {
  topic_ = NvidiaTopic::kLinks;
  nvml::FabricInfo info;
  nvml::Result result = NVML_CALL(library_, nvmlDeviceGetGpuFabricInfoV, device_, &info);
  if (is_unsupported(result)) {
    nvml::FirstFabricInfo first;
    result = NVML_CALL(library_, nvmlDeviceGetGpuFabricInfo, device_, &first);
    info = {.status = first.status, .state = first.state};
  }
  if (!worked(result) || info.state == nvml::kNoFabric) return;
  gpu.fabric = {.state = info.state};
  if (info.state != nvml::kFabricCompleted) return;
  std::vector<std::string>& faults = gpu.fabric->faults;
  if (info.status != nvml::kSuccess && info.status != nvml::kNotSupported)
    faults.push_back(fmt::format("the GPU's registration failed ({})", library_.describe(info.status)));
  if ((info.health >> nvml::kDegradedShift & 0x3) == nvml::kHealthSaysYes)
    faults.emplace_back("the GPU's bandwidth is degraded");
  if ((info.health >> nvml::kRouteUnhealthyShift & 0x3) == nvml::kHealthSaysYes)
    faults.emplace_back("a route is unhealthy");
  if ((info.health >> nvml::kMisconfiguredShift & 0xf) > nvml::kWellConfigured)
    faults.emplace_back("the GPU's configuration is wrong");
}

void NvidiaReader::read_nvlinks() {
  topic_ = NvidiaTopic::kLinks;
  for (unsigned link = 0; link < nvml::kMostLinks; ++link) {
    nvml::EnableState state = nvml::kFeatureOff;
    if (!worked_if_known(NVML_CALL(library_, nvmlDeviceGetNvLinkState, device_, link, &state))) continue;
    const bool is_up = state != nvml::kFeatureOff || field(nvml::kLinkState, link) == nvml::kLinkAsleep;
    gpu.nvlinks.push_back({link, is_up, is_up ? read_link_errors(link) : node::Counters()});
  }
  topic_ = NvidiaTopic::kOther;
}

// NVML's older fields for these counts succeed on Hopper, but stay at 0.
node::Counters NvidiaReader::read_link_errors(unsigned link) {
  node::Counters errors;
  for (const auto& [name, counter] : kNvLinkCounters) {
    nvml::Count count = 0;
    if (worked_if_known(NVML_CALL(library_, nvmlDeviceGetNvLinkErrorCounter, device_, link, counter, &count)))
      errors[std::string(name)] = count;
  }
  if (!errors.empty()) return errors;
  for (const auto& [name, id] : kNvLink5Counters) {
    if (const std::optional<uint64_t> count = field(id, link)) errors[std::string(name)] = *count;
  }
  return errors;
}

}  // namespace rackgauge::sources
