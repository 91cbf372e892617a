#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>

#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

// Older kernels write as many statistics as the driver has by then, whatever room there is.
constexpr size_t kSpareStatistics = 8192;

constexpr auto kEthtoolCounters = std::to_array<std::string_view>(
    {"rx_bytes", "rx_dropped", "rx_errors", "rx_packets", "tx_bytes", "tx_errors", "tx_packets"});

template <size_t kSize>
std::string_view field_text(const char (&field)[kSize]) {
  return {field, strnlen(field, kSize)};
}

// As node_exporter spells it.
std::string name_for(std::string_view statistic) {
  std::string plain;
  append_name(plain, to_lower(statistic));
  std::string name = "node_ethtool";
  for (const std::string_view word : split(plain, '_')) {
    if (word.empty() && name == "node_ethtool") continue;
    name.append("_").append(word == "rx" ? "received" : word == "tx" ? "transmitted" : word);
  }
  return name;
}

// The reply is not zeroed, so that the spare room costs no memory.
template <typename Reply>
auto allocate(size_t bytes) {
  std::unique_ptr<Reply, void (*)(void*)> reply(static_cast<Reply*>(std::malloc(sizeof(Reply) + bytes)), std::free);
  if (!reply) throw std::bad_alloc();
  return reply;
}

bool ask(const Fd& socket, const std::string& device, void* command, ScrapeContext& in) {
  ifreq request{};
  device.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = static_cast<char*>(command);
  if (ioctl(socket.get(), SIOCETHTOOL, &request) == 0) return true;
  if (errno != EOPNOTSUPP && errno != ENODEV) in.note_errno("the statistics of " + device, errno);
  return false;
}

void read_statistics(const Fd& socket, const std::string& device, uint32_t count, ScrapeContext& in) {
  const auto names = allocate<ethtool_gstrings>((count + kSpareStatistics) * ETH_GSTRING_LEN);
  const auto values = allocate<ethtool_stats>((count + kSpareStatistics) * sizeof(uint64_t));
  names->cmd = ETHTOOL_GSTRINGS;
  names->string_set = ETH_SS_STATS;
  values->cmd = ETHTOOL_GSTATS;
  names->len = values->n_stats = count;
  // If the number has changed meanwhile, names and values may not belong together.
  if (!ask(socket, device, names.get(), in) || !ask(socket, device, values.get(), in) || names->len != count ||
      values->n_stats != count)
    return;
  for (uint32_t index = 0; index < count; ++index) {
    const char* const text = reinterpret_cast<const char*>(names.get() + 1) + size_t{index} * ETH_GSTRING_LEN;
    const std::string_view statistic(text, strnlen(text, ETH_GSTRING_LEN));
    const bool is_counter = std::ranges::count(kEthtoolCounters, statistic) > 0;
    in.add({name_for(statistic) + (is_counter ? "_total" : ""), is_counter ? kCounter : kUntyped,
            "From the network device's driver"},
           {{"device", device}}, static_cast<double>(reinterpret_cast<const uint64_t*>(values.get() + 1)[index]));
  }
}

void read_device(const Fd& socket, const std::string& device, ScrapeContext& in) {
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  if (!ask(socket, device, &driver, in)) return;
  in.add({"node_ethtool_info", kGauge, "The driver and firmware of each network device"},
         {{"bus_info", field_text(driver.bus_info)},
          {"device", device},
          {"driver", field_text(driver.driver)},
          {"expansion_rom_version", field_text(driver.erom_version)},
          {"firmware_version", field_text(driver.fw_version)},
          {"version", field_text(driver.version)}},
         1);
  if (driver.n_stats > 0) read_statistics(socket, device, driver.n_stats, in);
}

}  // namespace

Source ethtool(const Settings& settings) {
  return [is_real = inventory::is_live_sysfs(settings.files.sysfs)](ScrapeContext& in) {
    if (!is_real) return in.note(SourceState::kAbsent, "the devices of --sysfs cannot be queried");
    const Fd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    if (!socket.valid()) return in.note_errno("the statistics of network devices", errno);
    for (const auto& [name, folder] : in.devices().interfaces()) {
      if (!is_suspended(in, folder, "device/")) read_device(socket, name, in);
    }
  };
}

}  // namespace rackgauge::sources
