#include "base/shared_library.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "base/error.h"

namespace rackgauge {

SharedLibrary::SharedLibrary(std::string name, std::string remedy)
    : name_(std::move(name)), remedy_(std::move(remedy)), handle_(dlopen(name_.c_str(), RTLD_NOW | RTLD_GLOBAL)) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
  if (handle_ == nullptr) throw Error(fmt::format("cannot load {}", dlerror()), remedy_);
}

SharedLibrary::Symbol SharedLibrary::require(const char* symbol) const {
  if (!has(symbol)) throw Error(fmt::format("{} is too old: it lacks {}", name_, symbol), remedy_);
  return optional(symbol);
}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

}  // namespace rackgauge
