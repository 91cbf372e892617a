// What drivers answer: NVML, the ethtool ioctl, and UnifiedBus over generic netlink.
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>

#include <cstring>

#include "agent/outputs/json_line.h"
#include "fuzz/check_tree.h"
#include "fuzz/targets.h"
#include "sources/registry.h"
#include "sources/ub_statistics.h"

namespace rackgauge::fuzz {
namespace {

// The driver's description, the names of its statistics and their values. Empty while another target runs.
std::vector<std::string_view> ethtool_parts;

// Like an older kernel, this writes all the statistics that the driver has, whatever room the caller gave.
int answer_ethtool(void* command) {
  const size_t count = ethtool_parts[1].size() / ETH_GSTRING_LEN;
  switch (*static_cast<uint32_t*>(command)) {
    case ETHTOOL_GDRVINFO: {
      auto* const driver = static_cast<ethtool_drvinfo*>(command);
      ethtool_parts[0].copy(static_cast<char*>(command), sizeof *driver);
      // The number may have changed since, but no driver has millions.
      driver->n_stats %= 1 << 16;
      return 0;
    }
    case ETHTOOL_GSTRINGS: {
      auto* const names = static_cast<ethtool_gstrings*>(command);
      names->len = count;
      ethtool_parts[1].copy(reinterpret_cast<char*>(names + 1), count * ETH_GSTRING_LEN);
      return 0;
    }
    default: {
      auto* const values = static_cast<ethtool_stats*>(command);
      values->n_stats = count;
      std::memset(static_cast<void*>(values + 1), 0, count * sizeof(uint64_t));
      ethtool_parts[2].copy(reinterpret_cast<char*>(values + 1), count * sizeof(uint64_t));
      return 0;
    }
  }
}

void require_exports(std::string_view source, const sources::Settings& settings) {
  sources::Collector collector(find_named(sources::all_sources(), source), settings);
  const auto sample = std::make_shared<sources::Sample>(collector.collect());
  require_prometheus_text(*sample);
  agent::DynologKeys keys;
  require_json(agent::json_line({sample}, {}, &keys));
}

// The files of a GPU that NVIDIA's driver has, as check_tree takes them.
std::string bound_gpu(std::string_view address) {
  return fmt::format("{0}/class\n0x030200\f{0}/vendor\n0x10de\f{0}/driver\nnvidia\f",
                     fmt::format("sys/devices/pci0000:10/{}", address));
}

}  // namespace

void ethtool_replies(std::string_view input) {
  ethtool_parts = parts_of(input);
  ethtool_parts.resize(3);
  require_exports("ethtool", {});
}

// Each part answers one request.
void ub_replies(std::string_view input) {
  const sources::NetlinkExchange kernel = [&](const std::string& /*request*/) {
    return std::string(sources::take_until(input, '\f'));
  };
  accepts([&] {
    if (const auto family = sources::NetlinkFamily::find("UBCORE_GENL", kernel))
      sources::ask_ub_statistics("udma0", *family, kernel);
  });
}

// The files of NVML's stand-in, through `check` and the agent. A vertical tab starts those that change after the
// baseline.
void nvml_replies(std::string_view input) {
  // That word asks the stand-in to abort.
  if (input.find("crash") != std::string_view::npos) return;
  const FileTree tree(bound_gpu("0000:13:00.0") + bound_gpu("0000:23:00.0"));
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs between inputs.
  setenv("RACKGAUGE_NVML_LIB", NVML_STANDIN, 1);
  setenv("RACKGAUGE_NVML_STANDIN", (tree.path() / "nvml").c_str(), 1);
  // NOLINTEND(concurrency-mt-unsafe)
  tree.add(sources::take_until(input, '\v'), "nvml/");
  const NodeResult baseline = check_tree(tree, nullptr);
  tree.add(input, "nvml/");
  check_tree(tree, &baseline);
  require_exports("nvidia", {.files = tree.system()});
}

}  // namespace rackgauge::fuzz

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's --wrap fixes these names.
extern "C" int __real_ioctl(int fd, unsigned long request, void* argument);

extern "C" int __wrap_ioctl(int fd, unsigned long request, void* argument) {
  if (request != SIOCETHTOOL || rackgauge::fuzz::ethtool_parts.empty()) return __real_ioctl(fd, request, argument);
  return rackgauge::fuzz::answer_ethtool(static_cast<ifreq*>(argument)->ifr_data);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
