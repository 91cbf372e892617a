#include "sources/kernel_log/messages.h"

#include <strings.h>

#include "sources/kernel_log/xid_catalog.h"

namespace rackgauge::sources {
namespace {

using node::Gravity;
using node::LogTopic;

// "0000:9b:00.0". NVIDIA's driver may leave out the function, and widen the domain to eight digits. Empty if none.
std::string take_pci_address(LogCursor& in) {
  constexpr const char* kHex = "0123456789abcdefABCDEF";
  constexpr size_t kBusAndDevice = 6;
  const char* start = in.at;
  size_t domain = std::strspn(start, kHex);
  const char* const bus = start + domain;
  if (domain < 4 || domain > 8 || bus[0] != ':' || std::strspn(bus + 1, kHex) != 2 || bus[3] != ':' ||
      std::strspn(bus + 4, kHex) != 2)
    return {};
  for (; domain > 4 && *start == '0'; --domain) ++start;
  in.at = bus + kBusAndDevice;
  const bool has_function = in.at[0] == '.' && in.at[1] >= '0' && in.at[1] <= '7';
  if (has_function) in.advance(2);
  std::string address(start, in.at - start);
  if (!has_function) address += ".0";
  // Digits and the separators already have the bit of lower case.
  for (char* letter = address.data(); *letter != '\0'; ++letter) *letter |= ' ';
  return address;
}

// A process's name comes before the driver's own words, so those are looked for from the end of the line.
std::string_view before_last(LogCursor in, std::string_view mark) {
  const std::string_view text = in.at;
  const size_t found = text.rfind(mark);
  const std::string_view head = text.substr(0, found == std::string_view::npos ? 0 : found);
  return head.substr(0, head.find_last_not_of(' ') + 1);
}

// After "Xid (" or "SXid (": "PCI:0000:9b:00): 119". With MIG, the instance follows the address.
std::optional<LogMessage> match_numbered(LogCursor& in, LogTopic topic) {
  in.skip("PCI:");
  LogMessage message{.topic = topic, .pci = take_pci_address(in)};
  if (!in.skip_past("):")) return std::nullopt;
  in.skip_blanks();
  const std::optional<uint64_t> number = in.take_number(9);
  if (!number) return std::nullopt;
  message.number = static_cast<unsigned>(*number);
  return message;
}

std::optional<LogMessage> match_xid(LogCursor in) {
  std::optional<LogMessage> xid = match_numbered(in, LogTopic::kXid);
  if (!xid) return xid;
  const unsigned number = *xid->number;
  xid->gravity = describe_xid(number).gravity;
  if (is_nvlink5_xid(number) && before_last(in, " XC").ends_with(" Nonfatal")) xid->gravity = Gravity::kMinor;
  // "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)".
  if (number == kXidRecoveryAction) {
    const std::string_view head = before_last(in, " to 0x");
    xid->is_recovery = !head.empty() && !xid->pci.empty() && LogCursor{in.at + head.size()}.starts_with(" to 0x0 ");
  }
  return xid;
}

// An error's first line says "Fatal" or "Non-fatal". Lines with its "Severity" and "Data" follow.
std::optional<LogMessage> match_sxid(LogCursor in) {
  if (!in.skip_past("SXid (")) return std::nullopt;
  std::optional<LogMessage> sxid = match_numbered(in, LogTopic::kSxid);
  in.skip_any_of(", ");
  if (!sxid || in.starts_with("Data")) return std::nullopt;
  if (in.starts_with("Severity")) sxid->wording = 1;
  if (in.starts_with("Fatal") || in.starts_with("Severity 1")) sxid->gravity = Gravity::kLastingFault;
  return sxid;
}

std::optional<LogMessage> match_amdgpu(LogCursor in, const std::string& pci) {
  in.skip("amdgpu: ");
  if (in.starts_with("GPU reset begin")) return LogMessage{LogTopic::kGpuReset, Gravity::kMinor, pci};
  if (in.starts_with("GPU reset(") && in.contains(") succeeded"))
    return LogMessage{.topic = LogTopic::kGpuReset, .pci = pci, .is_recovery = true};
  if (in.starts_with("GPU reset(") && in.contains(") failed"))
    return LogMessage{LogTopic::kGpuReset, Gravity::kLastingFault, pci};
  if (in.starts_with("GPU Recovery Failed") || in.starts_with("device lost from bus"))
    return LogMessage{.topic = LogTopic::kGpuReset, .gravity = Gravity::kLastingFault, .pci = pci, .wording = 1};
  if (in.starts_with("Fatal error during GPU init")) return LogMessage{LogTopic::kGpuStart, Gravity::kMinor, pci};
  if (in.starts_with("ERROR: GPU over temperature range")) return LogMessage{LogTopic::kGpuHeat, Gravity::kFault, pci};
  if (in.starts_with("RAS records:") && in.contains(" exceed threshold"))
    return LogMessage{LogTopic::kGpuBadPages, Gravity::kLastingFault, pci};
  // The driver also logs its totals, which may be 0.
  const bool is_zero = in.starts_with("0 ") || in.contains(" 0 uncorrectable") || in.contains("}0 uncorrectable");
  if (is_zero || !in.contains("uncorrectable hardware error")) return std::nullopt;
  const size_t wording = in.contains(" in total") ? 1 : in.contains("ERREVENT") ? 2 : 0;
  return LogMessage{.topic = LogTopic::kGpuUncorrectable, .gravity = Gravity::kFault, .pci = pci, .wording = wording};
}

std::optional<LogMessage> match_mlx5(LogCursor in, const std::string& pci) {
  const auto message = [&](LogTopic topic, Gravity gravity, size_t wording = 0) {
    return LogMessage{.topic = topic, .gravity = gravity, .pci = pci, .wording = wording};
  };
  if (in.contains("insufficient power on the PCIe slot")) return message(LogTopic::kAdapterPower, Gravity::kMinor);
  if (in.contains("High temperature on sensors")) return message(LogTopic::kAdapterHeat, Gravity::kMinor);
  if (in.skip_past("Port module event[error]")) {
    return in.contains("High Temperature") ? message(LogTopic::kAdapterHeat, Gravity::kFault)
                                           : message(LogTopic::kAdapterModule, Gravity::kMinor);
  }
  if (in.skip_past("Health issue observed")) {
    // The severity is one of syslog's levels.
    constexpr uint64_t kErrorLevel = 3;
    const LogTopic topic = in.contains("High temperature") ? LogTopic::kAdapterHeat : LogTopic::kAdapterFirmware;
    const bool is_mild = in.skip_past("severity(") && in.take_number(1) > kErrorLevel;
    return message(topic, is_mild ? Gravity::kMinor : Gravity::kFault);
  }
  if (in.contains("health compromised") || (in.contains("Fatal error ") && in.contains(" detected")))
    return message(LogTopic::kAdapterFirmware, Gravity::kFault, 1);
  if (in.contains("Will cause a leak of a command resource") || in.contains(": firmware internal error"))
    return message(LogTopic::kAdapterFirmware, Gravity::kFault, 2);
  return std::nullopt;
}

// The root port logs from whom it received the error, and then that device logs the details. Newer kernels say
// "Uncorrectable" for "Uncorrected".
std::optional<LogMessage> match_aer(LogCursor in, std::string pci) {
  in.skip("AER: ");
  // A port that cuts its link off after an error says the first. Where the firmware handles errors, the second is the
  // only line that tells an uncorrected one from a corrected one.
  if (in.starts_with("DPC: containment event") || in.starts_with("aer_uncor_severity:"))
    return LogMessage{.topic = LogTopic::kAerNonFatal, .gravity = Gravity::kFault, .pci = std::move(pci), .wording = 2};
  in.skip("Multiple ");
  const bool has_details = in.skip("PCIe Bus Error: severity=");
  if (!in.skip("Uncorrected (") && !in.skip("Uncorrectable (")) return std::nullopt;
  const LogTopic topic = in.starts_with("Fatal") ? LogTopic::kAerFatal : LogTopic::kAerNonFatal;
  if (!has_details) {
    if (!in.skip_past("received: ") && !in.skip_past("received from ")) return std::nullopt;
    if (std::string source = take_pci_address(in); !source.empty()) pci = std::move(source);
  }
  return LogMessage{
      .topic = topic, .gravity = Gravity::kFault, .pci = std::move(pci), .wording = has_details ? 0U : 1U};
}

std::optional<LogMessage> match_cpu_or_memory(LogCursor in) {
  const auto memory_failure = [](size_t wording) {
    return LogMessage{.topic = LogTopic::kMemoryFailure, .gravity = Gravity::kFault, .wording = wording};
  };
  if (in.skip("EDAC MC")) return in.contains(" UE ") ? std::optional(memory_failure(0)) : std::nullopt;
  if (in.skip("Memory failure: 0x")) return memory_failure(1);
  in.skip("mce: ");
  if (in.skip("Uncorrected hardware memory error")) return memory_failure(2);
  // The firmware's reports are numbered. One without a number is of an earlier boot.
  const bool is_numbered = in.skip("{") && in.take_number(9) && in.skip("}");
  if (!in.skip("[Hardware Error]: ")) return std::nullopt;
  if (in.contains("Machine Check Exception")) return LogMessage{LogTopic::kMachineCheck, Gravity::kFault};
  if (in.starts_with("Uncorrected") || in.starts_with("System Fatal") ||
      (is_numbered && in.starts_with("event severity: fatal")))
    return LogMessage{.topic = LogTopic::kMachineCheck, .gravity = Gravity::kFault, .wording = 1};
  if (in.starts_with("Machine check events logged")) return LogMessage{LogTopic::kMachineCheck};
  if (in.skip("event severity: ") && !in.starts_with("info"))
    return LogMessage{.topic = LogTopic::kMachineCheck, .wording = 1};
  return std::nullopt;
}

// A busy node makes thousands of these, which would fill the table of events.
bool is_virtual_interface(LogCursor name) {
  for (const char* prefix : {"veth", "cali", "lxc", "cni", "docker", "br-", "tap", "tun", "vnet", "azv", "gke", "wl"}) {
    if (name.starts_with(prefix)) return true;
  }
  return false;
}

// "eth2: Link down", "eth2: NIC Link is Down", "ib0: Lost carrier" or "mlx5_0: Port: 1 Link DOWN".
std::optional<LogMessage> match_link_loss(LogCursor in, const std::string& pci, LogAuthor author) {
  constexpr size_t kLongestName = 64;
  const LogCursor name = in;
  const size_t size = in.word_size();
  if (size < 2 || size > kLongestName || name.at[size - 1] != ':') return std::nullopt;
  in.advance(size);
  in.skip_blanks();
  if (in.skip("Port: ") && in.take_number(3)) in.skip_blanks();
  in.skip("NIC ");
  const auto says = [&](const char* words) {
    const size_t length = std::strlen(words);
    return strncasecmp(in.at, words, length) == 0 && in.at[length + std::strspn(in.at + length, " \t.]")] == '\0';
  };
  const bool lost_carrier = says("Lost carrier");
  // From systemd-networkd, "Link DOWN" means that someone turned the interface off.
  const bool is_down = author != LogAuthor::kNetworkd && (says("Link down") || says("Link is down"));
  if ((!lost_carrier && !is_down) || (pci.empty() && is_virtual_interface(name))) return std::nullopt;
  return LogMessage{
      .topic = LogTopic::kLinkLoss, .pci = pci, .interface = {name.at, size - 1}, .wording = lost_carrier ? 1U : 0U};
}

// A device's messages start with its driver and its address: "mlx5_core 0000:19:00.0: ".
std::optional<LogMessage> match_device(LogCursor in, LogAuthor author) {
  const LogCursor driver = in;
  in.skip_word();
  in.skip_blanks();
  const std::string pci = take_pci_address(in);
  in.skip_any_of(": ");
  std::optional<LogMessage> message = match_link_loss(in, pci, author);
  if (!message && pci.empty()) message = match_link_loss(driver, pci, author);
  if (!message && !pci.empty()) message = match_aer(in, pci);
  if (!message && !pci.empty() && driver.starts_with("amdgpu ")) message = match_amdgpu(in, pci);
  if (!message && (driver.starts_with("mlx5_core") || driver.starts_with("mlx5_port_module_event:")))
    message = match_mlx5(driver, pci);
  return message;
}

// An export of a log, such as JSON or CSV, must not hide a driver's words behind a header of its own.
void find_driver_words(LogCursor& in) {
  const char* first = nullptr;
  for (const char* words : {"NVRM: ", "nvidia-nvswitch", "SXid (", "mlx5_core ", "amdgpu ", "pcieport ",
                            "mce: ", "EDAC MC", "Memory failure: ", "name=", "comm="}) {
    const char* const found = std::strstr(in.at, words);
    // A process's name ends the search, but "hostname=" does not.
    const bool is_part_of_word = found > in.at && words[4] == '=' && found[-1] != ' ';
    if (found != nullptr && !is_part_of_word && (first == nullptr || found < first)) first = found;
  }
  if (first != nullptr) in.at = first;
}

}  // namespace

bool may_be_about_hardware(const char* line) {
  for (const char* words : {"NVRM", "SXid", "amdgpu", "mlx5_", "Uncorrect", "Hardware Error", "Memory failure",
                            "EDAC MC", "DPC: ", "aer_uncor", "Link ", "link ", " carrier"}) {
    if (std::strstr(line, words) != nullptr) return true;
  }
  return false;
}

std::optional<LogMessage> MessageMatcher::match_nvrm(LogCursor in) {
  in.skip_blanks();
  if (in.skip("Xid (")) return match_xid(in);
  if (in.skip("loading NVIDIA")) return LogMessage{.topic = LogTopic::kXid, .is_recovery = true};
  LogMessage fall{.topic = LogTopic::kXid, .gravity = Gravity::kLastingFault, .number = kXidFallenOffBus, .wording = 1};
  if (in.skip("GPU ")) {
    in.skip("at ");
    in.skip("PCI:");
    fall.pci = take_pci_address(in);
    in.skip_any_of(": ");
    if (in.starts_with("RmInitAdapter failed")) return LogMessage{LogTopic::kGpuStart, Gravity::kMinor, fall.pci};
    in.skip("GPU ");
    return in.starts_with("has fallen off the bus") ? std::optional(fall) : std::nullopt;
  }
  // This message has three lines, of which the first names the GPU and the last says what is wrong.
  const bool is_first_line = in.skip("The NVIDIA GPU ");
  if (is_first_line) probed_gpu_ = take_pci_address(in);
  const bool is_later_line = in.starts_with("fallen off") || in.starts_with("(PCI ID") || in.starts_with("system has");
  if ((!is_first_line && !is_later_line) || !in.contains("fallen off the bus")) return std::nullopt;
  fall.pci = probed_gpu_;
  fall.is_from_probing = true;
  return fall;
}

std::optional<LogMessage> MessageMatcher::match(LogLine& line) {
  if (line.author == LogAuthor::kOtherProgram) return std::nullopt;
  if (line.author == LogAuthor::kNetworkd) return match_link_loss(line.message, "", line.author);
  if (line.author == LogAuthor::kUnknown) find_driver_words(line.message);
  LogCursor in = line.message;
  if (in.skip("NVRM:")) return match_nvrm(in);
  if (in.starts_with("nvidia-nvswitch") || in.starts_with("SXid (")) return match_sxid(in);
  if (in.starts_with("[drm] Initialized amdgpu") && in.skip_past(" for "))
    return LogMessage{.topic = LogTopic::kGpuReset, .pci = take_pci_address(in), .is_recovery = true};
  std::optional<LogMessage> message = match_cpu_or_memory(in);
  return message ? message : match_device(in, line.author);
}

}  // namespace rackgauge::sources
