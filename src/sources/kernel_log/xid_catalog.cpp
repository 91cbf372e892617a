// Meanings and remedies follow NVIDIA's Xid catalogue. An Xid is a fault if that asks for a reset or a repair, or if
// Azure's node health checks drain for it. gpud adds 61, 94 and 123.
#include "sources/kernel_log/xid_catalog.h"

namespace rackgauge::sources {
namespace {

constexpr const char* kXidDebug =
    "debug the application, for example with compute-sanitizer; suspect the GPU only if correct programs fail on it "
    "too";
constexpr const char* kXidWatch = "restart the job; if the error recurs, run 'dcgmi diag -r 3'";
constexpr const char* kXidDiagnose =
    "drain the node and run 'dcgmi diag -r 3'; if the error recurs, send nvidia-bug-report.sh's output to the vendor";
constexpr const char* kXidReset =
    "reset the GPU and reload its driver, or reboot; if the error recurs, send nvidia-bug-report.sh's output to the "
    "vendor";
constexpr const char* kXidRemap =
    "reset the GPU or reboot, so that the bad memory is retired; if the error recurs, replace the GPU";
constexpr const char* kXidReplace = "reboot, and have the GPU replaced if its field diagnostic fails";
constexpr const char* kXidNvlink =
    "reset the GPUs and NVSwitches, or reboot; if the error recurs, have the link's connectors and boards checked";

}  // namespace

XidInfo describe_xid(unsigned number) {
  using enum node::Gravity;
  if (is_nvlink5_xid(number)) return {kLastingFault, "NVLink error", kXidNvlink};
  // clang-format off
  switch (number) {
    case 11: case 25: case 32: return {kApplication, "invalid stream of commands", kXidDebug};
    case 13: return {kApplication, "graphics engine exception", kXidDebug};
    case 31: return {kApplication, "page fault", kXidDebug};
    case 43: return {kApplication, "channel stopped after a program's fault", kXidDebug};
    case 45: return {kApplication, "clean-up after an earlier error or a killed program", kXidDebug};
    case 137: return {kApplication, "illegal access over NVLink", kXidDebug};

    case 8: return {kMinor, "channel timed out", kXidWatch};
    case 37: case 38: return {kMinor, "driver firmware error", kXidWatch};
    case 39: case 40: case 41: case 70: case 71: case 72: case 75: case 76: case 77: case 85:
      return {kMinor, "copy engine exception", kXidWatch};
    case 44: return {kMinor, "fault in a context switch", kXidWatch};
    case 60: case 82: case 83: case 84: case 88: case 89: return {kMinor, "video or JPEG engine exception", kXidWatch};
    case 66: case 67: return {kMinor, "illegal access by the driver", kXidWatch};
    case 78: return {kMinor, "vGPU could not start", "match the guest's driver to the host's"};
    case 93: return {kMinor, "InfoROM written too often", "if the error recurs, tell the vendor"};
    case 106: case 107: return {kMinor, "test message from the BMC", "no action is needed"};
    case 121: return {kMinor, "corrected error on the link to the CPU", "if the error recurs, tell the vendor"};
    case 157: case 161: return {kMinor, "a faulty unit could not be retired", kXidDiagnose};
    case 160: return {kMinor, "memory channel marked for retirement", kXidRemap};
    case 171: case 172: return {kMinor, "details of an uncorrectable memory error", kXidRemap};

    case 54: return {kFault, "auxiliary power is not connected", "check the GPU's power cables"};
    case 56: return {kFault, "display engine error", kXidDiagnose};
    case 57: return {kFault, "error in programming the memory interface", kXidDiagnose};
    case 58: return {kFault, "unstable memory interface", kXidDiagnose};
    case 61: return {kFault, "microcontroller breakpoint", kXidReset};
    case 63: return {kFault, "memory row marked for remapping", kXidRemap};
    case 65: return {kFault, "video encoder exception", kXidDiagnose};
    case 68: return {kFault, "video decoder exception", kXidDiagnose};
    case 69: return {kFault, "graphics engine class error", kXidDiagnose};
    case 73: return {kFault, "video encoder error", kXidDiagnose};
    case 80: return {kFault, "corrupted data sent to the GPU", kXidDiagnose};
    case 81: return {kFault, "VGA subsystem error", kXidDiagnose};
    case 92: return {kFault, "high rate of single-bit ECC errors", kXidDiagnose};
    case 94: return {kFault, "contained memory error", kXidRemap};
    case 109: return {kFault, "context switch timed out", kXidReset};
    case 123: return {kFault, "SPI write failed", kXidDiagnose};
    case 151: return {kFault, "key rotation error", "restart the virtual machine"};
    case 155: return {kFault, "NVLink taken down by software", kXidNvlink};
    case 156: return {kFault, "a faulty unit marked for retirement", kXidReset};

    case 46: return {kLastingFault, "GPU stopped processing", kXidReset};
    case 48: return {kLastingFault, "double-bit ECC error", kXidRemap};
    case 62: return {kLastingFault, "microcontroller halted", kXidReset};
    case 64: return {kLastingFault, "a memory row could not be remapped", kXidReplace};
    case 74: return {kLastingFault, "NVLink error", kXidNvlink};
    case kXidFallenOffBus:
      return {kLastingFault, "fallen off the bus", "power-cycle the node; if the error recurs, check the GPU's seating, power and cooling, or replace it"};
    case 95: return {kLastingFault, "uncontained memory error", kXidRemap};
    case 110: return {kLastingFault, "security fault", kXidReset};
    case 119: return {kLastingFault, "its GSP firmware did not answer", kXidReset};
    case 120: return {kLastingFault, "GSP firmware error", kXidReset};
    case 136: return {kLastingFault, "NVLink training failed", kXidNvlink};
    case 140: return {kLastingFault, "unrecovered ECC error", kXidRemap};
    case 143: return {kLastingFault, "GPU could not be initialised", kXidReset};
    case kXidRecoveryAction: return {kLastingFault, "the driver asks for a recovery action", kXidReset};
    case 158: return {kLastingFault, "fatal timeout", kXidReset};
    default: return {kMinor, "not known to rackgauge", "look it up at https://docs.nvidia.com/deploy/xid-errors/"};
  }
  // clang-format on
}

}  // namespace rackgauge::sources
