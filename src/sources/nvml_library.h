#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "sources/nvml.h"

// Calls a function of nvml.h in an NvmlLibrary.
#define NVML_CALL(library, function, ...) (library).call<decltype(nvml::function)>(#function __VA_OPT__(, ) __VA_ARGS__)

namespace rackgauge::sources {

// NVML's file. Unlike a SharedLibrary it is unloaded again, since a new driver works only with its own release of it.
class NvmlLibrary {
 public:
  // The file that RACKGAUGE_NVML_LIB names; empty for the driver's own.
  static std::string named_file();

  // Throws if the file cannot be loaded.
  NvmlLibrary();

  // An error if the file is the stub that CUDA's toolkit has for linking. Ask before start(), at which the stub writes
  // a warning to standard output, and says that the driver is not loaded.
  std::optional<Error> stub_error();

  // From a start that succeeds until stop(), the process has the GPUs' device files open, and so none can be reset.
  nvml::Result start();
  void stop() { NVML_CALL(*this, nvmlShutdown); }

  // A function that the driver is too old or too new to have gives kFunctionNotFound.
  template <typename Function, typename... Arguments>
  nvml::Result call(const char* name, Arguments... arguments) {
    auto* const function = reinterpret_cast<Function*>(find(name));
    return function == nullptr ? nvml::kFunctionNotFound : function(arguments...);
  }

  std::string describe(nvml::Result result);
  // Empty before start(), or if NVML does not say.
  const std::string& driver_version() const { return driver_version_; }

 private:
  struct Unload {
    void operator()(void* handle) const;
  };

  void* find(const char* name);

  std::unique_ptr<void, Unload> handle_;
  std::map<std::string_view, void*> symbols_;
  std::string driver_version_;
};

}  // namespace rackgauge::sources
