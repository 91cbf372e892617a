#include "cpu/events/libpfm.h"

#include <perfmon/pfmlib_perf_event.h>

#include <cstdlib>
#include <mutex>

#include "base/error.h"
#include "base/shared_library.h"

namespace rackgauge::cpu {
namespace {

struct Libpfm {
  SharedLibrary file{"libpfm.so.4", "install libpfm4"};
  decltype(&pfm_initialize) initialize = file.require("pfm_initialize");
  decltype(&pfm_get_os_event_encoding) encode = file.require("pfm_get_os_event_encoding");
  decltype(&pfm_get_event_info) describe_event = file.require("pfm_get_event_info");
  decltype(&pfm_get_pmu_info) describe_pmu = file.require("pfm_get_pmu_info");
};

std::optional<Libpfm> load() {
  try {
    Libpfm library;
    // Our CPU id chooses the table, also one that libpfm4 would not pick. This variable is its only way to allow that.
    constexpr const char* kSwitch = "LIBPFM_ENCODE_INACTIVE";
    setenv(kSwitch, "1", 1);  // NOLINT(concurrency-mt-unsafe)
    const bool started = library.initialize() == PFM_SUCCESS;
    unsetenv(kSwitch);  // NOLINT(concurrency-mt-unsafe)
    return started ? std::optional(std::move(library)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::optional<LibpfmEvent> ask_libpfm(const std::string& name) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  static const std::optional<Libpfm> library = load();

  perf_event_attr attributes{};
  pfm_perf_encode_arg_t request{.attr = &attributes, .size = sizeof request};
  if (!library || library->encode(name.c_str(), PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request) != PFM_SUCCESS)
    return std::nullopt;
  pfm_event_info_t event{.size = sizeof event};
  pfm_pmu_info_t pmu{.size = sizeof pmu};
  if (library->describe_event(request.idx, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS ||
      library->describe_pmu(event.pmu, &pmu) != PFM_SUCCESS)
    return std::nullopt;
  const Modifiers modifiers{.user = attributes.exclude_kernel != 0 && attributes.exclude_user == 0,
                            .kernel = attributes.exclude_user != 0 && attributes.exclude_kernel == 0};
  return LibpfmEvent{attributes.type,
                     {attributes.config, attributes.config1, attributes.config2},
                     pmu.type == PFM_PMU_TYPE_CORE,
                     event.desc,
                     modifiers};
}

}  // namespace rackgauge::cpu
