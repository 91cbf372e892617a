#pragma once

#include <map>

#include "base/shared_library.h"
#include "sources/nvml.h"

// Calls a function of nvml.h in an NvmlLibrary.
#define NVML_CALL(library, function, ...) (library).call<decltype(function)>(#function, __VA_ARGS__)

namespace rackgauge::sources {

// NVML, from nvmlInit to nvmlShutdown. It holds the driver open, which keeps the driver from being reloaded.
class NvmlLibrary {
 public:
  explicit NvmlLibrary(SharedLibrary file)
      : file_(std::move(file)), init_result_(call<decltype(nvml::nvmlInit_v2)>("nvmlInit_v2")) {}
  NvmlLibrary(const NvmlLibrary&) = delete;
  NvmlLibrary& operator=(const NvmlLibrary&) = delete;
  ~NvmlLibrary() {
    if (init_result_ == nvml::kSuccess) call<decltype(nvml::nvmlShutdown)>("nvmlShutdown");
  }

  nvml::Result init_result() const { return init_result_; }

  // A function that the driver is too old or too new to have counts as not supported.
  template <typename Function, typename... Arguments>
  nvml::Result call(const char* name, Arguments... arguments) {
    const auto [found, is_new] = symbols_.try_emplace(name);
    if (is_new) found->second = file_.optional(name);
    Function* function = found->second;
    return function == nullptr ? nvml::kNotSupported : function(arguments...);
  }

  const char* describe(nvml::Result result) const {
    decltype(&nvml::nvmlErrorString) function = file_.optional("nvmlErrorString");
    return function == nullptr ? "the library lacks its functions" : function(result);
  }

 private:
  SharedLibrary file_;
  std::map<std::string_view, SharedLibrary::Symbol> symbols_;
  nvml::Result init_result_;
};

}  // namespace rackgauge::sources
