// What the kernel's log says of AMD's GPUs, PCIe, CPUs, memory and adapters: one finding for each code and device.
#include "check/node/checks/kernel_log/parts.h"
#include "check/node/registry.h"

namespace rackgauge::node {
namespace {

struct LogAdvice {
  LogTopic topic;
  const char* code;
  const char* minor_text;
  const char* fault_text;
  const char* remedy;
};

constexpr const char* kLoggedAerRemedy = "reseat the device and its riser or cable; if the error recurs, replace them";

constexpr auto kLogAdvice = std::to_array<LogAdvice>({
    {LogTopic::kGpuReset, "gpu-reset", "the driver reset the GPU", "the driver could not recover the GPU",
     "see dmesg for the cause, and reboot; if resets recur with correct programs, replace the GPU"},
    {LogTopic::kGpuUncorrectable, "gpu-memory", "", "the GPU had an uncorrectable error",
     "reset the GPU or reboot, so that bad memory is retired; if the error recurs, replace the GPU"},
    {LogTopic::kGpuBadPages, "gpu-memory", "", "the GPU has more bad pages than its driver allows", "replace the GPU"},
    // Other checks fail a GPU that has still not started.
    {LogTopic::kGpuStart, "gpu-start", "the driver failed to start the GPU", "",
     "see the preceding lines in dmesg; if the failure recurs after a power cycle, replace the GPU"},
    {LogTopic::kGpuHeat, "gpu-heat", "", "the GPU reached the temperature at which the node is shut down",
     "check the fans, the airflow or coolant, and the heat sink"},
    {LogTopic::kAerFatal, "pcie-errors", "", "the device had a fatal PCIe error", kLoggedAerRemedy},
    {LogTopic::kAerNonFatal, "pcie-errors", "", "the device had an uncorrected PCIe error", kLoggedAerRemedy},
    {LogTopic::kMachineCheck, "machine-check", "the hardware reported an error that the kernel survived",
     "the hardware reported an uncorrected error",
     "find the part with 'ras-mc-ctl --errors' or in the BMC's event log, and replace it if the error recurs"},
    {LogTopic::kMemoryFailure, "edac", "", "the host's memory had an uncorrected error",
     "find the DIMM in the BMC's event log, and replace it"},
    {LogTopic::kAdapterFirmware, "adapter-health", "the adapter's firmware gave a warning",
     "the adapter's firmware failed",
     "reset the adapter with mlxfwreset, or power-cycle the node; if the fault recurs, update the firmware or replace "
     "the adapter"},
    {LogTopic::kAdapterHeat, "adapter-heat", "the adapter ran hot", "the adapter or its transceiver overheated",
     "check the fans and the airflow over the adapter and its transceiver"},
    {LogTopic::kAdapterModule, "adapter-module", "the adapter rejected its cable or transceiver", "",
     "reseat the module, or replace it with one that the adapter supports"},
    {LogTopic::kAdapterPower, "adapter-power", "the slot offers less power than the adapter may need", "",
     "if its transceivers do not come up, update the BIOS or move the adapter to a slot that gives 75 W"},
});

bool is_worth_a_finding(const Inventory& node, const KernelEvent& event) {
  // The check of EDAC's counters reports the same error, and names the DIMM.
  if (event.topic == LogTopic::kMemoryFailure) return !node.host.has_uncorrected_errors();
  // Many healthy laptops and desktops log a corrected machine check at each boot.
  return event.topic != LogTopic::kMachineCheck || event.gravity >= Gravity::kFault || node.is_cluster_node();
}

bool fails_node(const Inventory& node, const KernelEvent& event) {
  if (!is_current_fault(event)) return false;
  // Unplugging Thunderbolt gives fatal errors, and probing some devices gives the other kind.
  if (event.topic == LogTopic::kAerFatal) return !node.identity.is_portable;
  return event.topic != LogTopic::kAerNonFatal || (node.is_cluster_node() && node.function(event.pci) != nullptr);
}

void judge_other_messages(Findings& out, const KernelLog& log) {
  const auto weight = [&](const KernelEvent& event) {
    return std::tuple(fails_node(out.node, event), event.gravity, event.topic == LogTopic::kAerFatal);
  };
  std::map<std::pair<std::string, std::string>, std::pair<const KernelEvent*, const LogAdvice*>> worst;
  for (const KernelEvent& event : log.events) {
    const auto* const advice = std::ranges::find(kLogAdvice, event.topic, &LogAdvice::topic);
    if (advice == kLogAdvice.end() || !is_worth_a_finding(out.node, event)) continue;
    auto& kept = worst[{advice->code, event.pci}];
    if (kept.first == nullptr || weight(event) > weight(*kept.first)) kept = {&event, advice};
  }
  for (const auto& [key, kept] : worst) {
    const auto& [event, advice] = kept;
    const About about = event->pci.empty() ? out.host() : out.function(event->pci);
    const std::string text = fmt::format("{} ({}); the log says '{}'",
                                         event->gravity >= Gravity::kFault ? advice->fault_text : advice->minor_text,
                                         how_often_logged(*event), event->message);
    fails_node(out.node, *event) ? out.error(advice->code, about, text, advice->remedy)
                                 : out.warning(advice->code, about, text, advice->remedy);
  }
}

}  // namespace

void check_kernel_log(Findings& out) {
  if (!out.node.kernel_log) return out.absent("a copy of /sys has no log");
  const KernelLog& log = *out.node.kernel_log;
  judge_logged_xids(out, log);
  judge_logged_flaps(out, log);
  judge_other_messages(out, log);
  if (log.overwritten_before_s && *log.overwritten_before_s < to_seconds(kFaultWindow) && out.node.is_cluster_node()) {
    out.warning(
        "log-overwritten", out.host(),
        "the kernel's log is full, and reaches back only " + format_log_age(*log.overwritten_before_s),
        "give --kernel-log <(journalctl -k); also stop whatever floods the log, or boot with a larger log_buf_len");
  }
}

}  // namespace rackgauge::node
