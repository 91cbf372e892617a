// Stands in for CUDA's driver. It shares no declaration with the program: its numbers and rules are cuda.h's.
#include <unistd.h>

#include <map>

#include "standin/gpu/device_memory.h"

namespace rackgauge::gpu_standin {
namespace {

enum : int {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kInvalidContext = 201,
  kContextIsDestroyed = 709,
  kNotSupported = 801,
};

// A device's handle is opaque, so here it differs from its ordinal.
constexpr int kFirstHandle = 100;

struct Context {
  int gpu = 0;
  int shares = 0;
};

pid_t started_in = 0;
std::map<int, Context> primary_contexts;
thread_local Context* current_context = nullptr;

int once_started(auto call) {
  const std::scoped_lock lock(driver_lock());
  if (started_in == 0) return broken("cuInit comes first", kNotInitialized);
  return started_in == getpid() ? call() : kNotInitialized;
}

int on_device(int handle, auto call) {
  return once_started([&]() -> int {
    const int gpu = handle - kFirstHandle;
    if (gpu < 0 || gpu >= std::ssize(settings().gpus)) return broken("cuDeviceGet gives the device", kInvalidDevice);
    return call(gpu);
  });
}

int in_context(auto call) {
  return once_started([&]() -> int {
    if (current_context == nullptr) return broken("the thread needs a current context", kInvalidContext);
    return current_context->shares > 0 ? call() : broken("the context was released", kContextIsDestroyed);
  });
}

int in_block(uintptr_t address, size_t bytes, auto call) {
  return in_context([&]() -> int {
    Block* const block = find_block(address, bytes);
    if (block == nullptr) return broken("the range must lie in one allocation", kInvalidValue);
    return block->gpu == current_context->gpu ? call(*block) : broken("the context is another GPU's", kInvalidValue);
  });
}

int old_interface() { return broken("the names without _v2 are the 32-bit interface", kInvalidContext); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
EXPORTED int cuInit(unsigned flags) {
  const std::scoped_lock lock(driver_lock());
  if (flags != 0) return broken("cuInit takes no flags", kInvalidValue);
  if (settings().init_error != 0) return settings().init_error;
  if (settings().gpus.empty()) return kNoDevice;
  // The driver does not work in the child of a process that had started it.
  if (started_in == 0) started_in = getpid();
  return started_in == getpid() ? kSuccess : kNotInitialized;
}

EXPORTED int cuGetErrorName(int code, const char** name) {
  static const std::map<int, const char*> kNames = {{kInvalidValue, "CUDA_ERROR_INVALID_VALUE"},
                                                    {kOutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
                                                    {kNotInitialized, "CUDA_ERROR_NOT_INITIALIZED"},
                                                    {kNoDevice, "CUDA_ERROR_NO_DEVICE"},
                                                    {kInvalidContext, "CUDA_ERROR_INVALID_CONTEXT"},
                                                    {kNotSupported, "CUDA_ERROR_NOT_SUPPORTED"},
                                                    {802, "CUDA_ERROR_SYSTEM_NOT_READY"},
                                                    {803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"}};
  *name = kNames.contains(code) ? kNames.at(code) : nullptr;
  return *name == nullptr ? kInvalidValue : kSuccess;
}

EXPORTED int cuDriverGetVersion(int* version) {
  *version = settings().version;
  return kSuccess;
}

EXPORTED int cuDeviceGetCount(int* count) {
  return once_started([&] {
    *count = static_cast<int>(settings().gpus.size());
    return kSuccess;
  });
}

EXPORTED int cuDeviceGet(int* handle, int ordinal) {
  return once_started([&] {
    *handle = kFirstHandle + ordinal;
    return ordinal >= 0 && ordinal < std::ssize(settings().gpus) ? kSuccess : kInvalidDevice;
  });
}

EXPORTED int cuDeviceGetName(char* name, int length, int handle) {
  return on_device(handle, [&](int /*gpu*/) {
    give_text(name, length, "Stand-in CUDA GPU");
    return kSuccess;
  });
}

EXPORTED int cuDeviceGetPCIBusId(char* address, int length, int handle) {
  return on_device(handle, [&](int gpu) {
    give_text(address, length, settings().gpus[gpu]);
    return kSuccess;
  });
}

EXPORTED int cuDeviceGetAttribute(int* value, int attribute, int handle) {
  return on_device(handle, [&](int /*gpu*/) {
    const std::map<int, bool> known = {
        {18, settings().integrated}, {116, !settings().no_gpudirect}, {124, !settings().no_dmabuf}};
    if (!known.contains(attribute)) return kInvalidValue;
    *value = known.at(attribute) ? 1 : 0;
    return kSuccess;
  });
}

EXPORTED int cuDevicePrimaryCtxRetain(Context** context, int handle) {
  return on_device(handle, [&](int gpu) {
    *context = &primary_contexts.try_emplace(gpu, Context{gpu}).first->second;
    ++(*context)->shares;
    return kSuccess;
  });
}

EXPORTED int cuDevicePrimaryCtxRelease_v2(int handle) {
  return on_device(handle, [](int gpu) -> int {
    const auto context = primary_contexts.find(gpu);
    if (context == primary_contexts.end() || context->second.shares == 0)
      return broken("a context is released once for each retain", kInvalidContext);
    if (--context->second.shares == 0 && has_blocks(gpu)) broken("memory is freed before its context", kSuccess);
    return kSuccess;
  });
}

EXPORTED int cuCtxSetCurrent(Context* context) {
  return once_started([&] {
    current_context = context;
    return kSuccess;
  });
}

EXPORTED int cuMemAlloc_v2(uint64_t* address, size_t bytes) {
  return in_context([&]() -> int {
    if (bytes == 0) return broken("an allocation is not empty", kInvalidValue);
    const Block* const block = allocate_block(current_context->gpu, bytes);
    if (block == nullptr) return kOutOfMemory;
    *address = block->address;
    return kSuccess;
  });
}

EXPORTED int cuMemFree_v2(uint64_t address) {
  return in_block(address, 1, [&](const Block& block) -> int {
    if (block.address != address) return broken("cuMemFree takes what cuMemAlloc gave", kInvalidValue);
    free_block(block);
    return kSuccess;
  });
}

EXPORTED int cuPointerSetAttribute(const unsigned* value, int attribute, uint64_t address) {
  return in_block(address, 1, [&](Block& block) -> int {
    if (attribute != 6) return broken("only SYNC_MEMOPS can be set", kInvalidValue);
    block.synchronous = *value != 0;
    finish_writes();
    return kSuccess;
  });
}

EXPORTED int cuMemsetD8_v2(uint64_t address, unsigned char value, size_t bytes) {
  return in_block(address, bytes, [&](const Block& block) {
    write_to(block, address, std::string(bytes, static_cast<char>(value)));
    return kSuccess;
  });
}

EXPORTED int cuMemcpyHtoD_v2(uint64_t to, const char* from, size_t bytes) {
  return in_block(to, bytes, [&](const Block& block) {
    write_to(block, to, std::string(from, bytes));
    return kSuccess;
  });
}

EXPORTED int cuMemcpyDtoH_v2(void* to, uint64_t from, size_t bytes) {
  return in_block(from, bytes, [&](const Block& /*block*/) {
    read_from(from, to, bytes);
    return settings().copy_error;
  });
}

EXPORTED int cuMemGetHandleForAddressRange(int* file, uint64_t address, size_t bytes, int type, uint64_t flags) {
  return in_block(address, bytes, [&](const Block& /*block*/) -> int {
    if ((address | bytes) % sysconf(_SC_PAGESIZE) != 0) return broken("the range is whole host pages", kInvalidValue);
    if (type != 1) return broken("the only type of handle is a dma-buf", kInvalidValue);
    if (flags > (settings().version >= 12080 ? 1U : 0U)) return broken("this release has no such flag", kInvalidValue);
    if (settings().no_dmabuf) return kNotSupported;
    if (settings().export_error == 0) *file = export_range({address, bytes, flags != 0});
    return settings().export_error;
  });
}

EXPORTED int cuDevicePrimaryCtxRelease() { return old_interface(); }
EXPORTED int cuMemAlloc() { return old_interface(); }
EXPORTED int cuMemFree() { return old_interface(); }
EXPORTED int cuMemsetD8() { return old_interface(); }
EXPORTED int cuMemcpyHtoD() { return old_interface(); }
EXPORTED int cuMemcpyDtoH() { return old_interface(); }
// NOLINTEND(readability-identifier-naming)

}  // namespace rackgauge::gpu_standin
