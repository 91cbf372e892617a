// The Xids of NVIDIA's GPUs and the SXids of their NVSwitches: one finding for each device.
#include <fmt/format.h>

#include "check/node/checks/kernel_log/parts.h"
#include "sources/kernel_log/xid_catalog.h"

namespace rackgauge::node {
namespace {

constexpr size_t kMostXidsNamed = 16;

sources::XidInfo explain_xid_event(const KernelEvent& event) {
  constexpr const char* kWatch = "no action is needed unless the error keeps recurring, or jobs fail";
  const bool is_fatal = event.gravity >= Gravity::kFault;
  if (event.topic == LogTopic::kSxid) {
    return {event.gravity, is_fatal ? "fatal" : "not fatal",
            is_fatal ? "stop the fabric manager and reset all GPUs and NVSwitches, or reboot; if the error recurs, "
                       "have the baseboard checked"
                     : kWatch};
  }
  const unsigned number = event.number.value_or(0);
  if (sources::is_nvlink5_xid(number) && !is_fatal) return {event.gravity, "NVLink error, not fatal", kWatch};
  return sources::describe_xid(number);
}

void judge_xids_of_device(Findings& out, const std::string& pci, std::vector<KernelEvent> events) {
  // The worst come first. Among equals, the first in the log is the likeliest cause of the rest.
  std::ranges::stable_sort(events, std::greater(),
                           [](const KernelEvent& event) { return std::pair(is_current_fault(event), event.gravity); });
  const KernelEvent& worst = events.front();
  const bool is_switch = worst.topic == LogTopic::kSxid;
  std::vector<std::string> texts;
  std::vector<std::string_view> remedies;
  for (const KernelEvent& event : std::span(events).first(std::min(events.size(), kMostXidsNamed))) {
    const sources::XidInfo info = explain_xid_event(event);
    texts.push_back(fmt::format("{} {} ({}) {}", is_switch ? "SXid" : "Xid", event.number.value_or(0), info.meaning,
                                how_often_logged(event)));
    // A GPU's fault makes its applications fail too, and they then need no remedy of their own.
    if (is_current_fault(event) == is_current_fault(worst) && std::ranges::count(remedies, info.remedy) == 0)
      remedies.emplace_back(info.remedy);
  }
  if (events.size() > texts.size()) texts.push_back(fmt::format("and {} more", events.size() - texts.size()));

  const About about = pci.empty() ? out.host() : About{(is_switch ? "NVSwitch " : "GPU ") + pci, {pci}};
  const std::string text = fmt::format("{}", fmt::join(texts, "; "));
  const std::string remedy = fmt::format("{}", fmt::join(remedies, "; also, "));
  if (is_current_fault(worst)) return out.error("xid", about, text, remedy);
  if (worst.gravity == Gravity::kApplication) return out.note("xid", about, text, remedy);
  out.warning("xid", about, text,
              worst.gravity == Gravity::kMinor ? remedy : "unless this has already been fixed, " + remedy);
}

}  // namespace

void judge_logged_xids(Findings& out, const KernelLog& log) {
  std::map<std::string, std::vector<KernelEvent>> devices;
  for (const KernelEvent& event : log.events) {
    if (event.topic == LogTopic::kXid || event.topic == LogTopic::kSxid) devices[event.pci].push_back(event);
  }
  for (auto& [pci, events] : devices) judge_xids_of_device(out, pci, std::move(events));
}

}  // namespace rackgauge::node
