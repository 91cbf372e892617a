#include "sources/nvml_library.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "base/environment.h"

namespace rackgauge::sources {
namespace {

constexpr const char* kNamedNvmlRemedy = "set RACKGAUGE_NVML_LIB to the libnvidia-ml.so.1 of NVIDIA's driver";

}  // namespace

std::string NvmlLibrary::named_file() { return std::string(environment("RACKGAUGE_NVML_LIB")); }

NvmlLibrary::NvmlLibrary() {
  const std::string named = named_file();
  handle_.reset(dlopen(named.empty() ? "libnvidia-ml.so.1" : named.c_str(), RTLD_NOW));
  if (handle_) return;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
  throw Error(fmt::format("cannot load {}", dlerror()),
              named.empty() ? "install the libnvidia-ml.so.1 of NVIDIA's driver, or name it in RACKGAUGE_NVML_LIB"
                            : kNamedNvmlRemedy);
}

void NvmlLibrary::Unload::operator()(void* handle) const { dlclose(handle); }

void* NvmlLibrary::find(const char* name) {
  const auto [found, is_new] = symbols_.try_emplace(name);
  if (is_new) found->second = dlsym(handle_.get(), name);
  return found->second;
}

std::optional<Error> NvmlLibrary::stub_error() {
  // The stub describes every result with its warning.
  if (describe(nvml::kDriverNotLoaded).find("stub library") == std::string::npos) return std::nullopt;
  if (const std::string named = named_file(); !named.empty())
    return Error(fmt::format("{} is the CUDA toolkit's stub", named), kNamedNvmlRemedy);
  return Error("the libnvidia-ml.so.1 that was found is the CUDA toolkit's stub",
               "take the stubs directory out of LD_LIBRARY_PATH, or name the driver's library in RACKGAUGE_NVML_LIB");
}

nvml::Result NvmlLibrary::start() {
  const nvml::Result result = NVML_CALL(*this, nvmlInit_v2);
  std::array<char, nvml::kTextSize + 1> version{};
  const bool has_version = result == nvml::kSuccess && NVML_CALL(*this, nvmlSystemGetDriverVersion, version.data(),
                                                                 nvml::kTextSize) == nvml::kSuccess;
  driver_version_ = has_version ? version.data() : "";
  return result;
}

std::string NvmlLibrary::describe(nvml::Result result) {
  if (result == nvml::kFunctionNotFound) return "the library lacks the required functions";
  auto* const function = reinterpret_cast<decltype(&nvml::nvmlErrorString)>(find("nvmlErrorString"));
  const char* const text = function == nullptr ? nullptr : function(result);
  return text == nullptr ? fmt::format("error {}", static_cast<int>(result)) : text;
}

}  // namespace rackgauge::sources
