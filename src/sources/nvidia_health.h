// Reads one GPU's health through NVML, for `check` and for the agent.
#pragma once

#include "result/node/nvidia.h"
#include "sources/nvml_library.h"

// Asks an NvidiaReader's GPU through a function of nvml.h whose last parameter takes the answer, and gives an optional.
#define NVML_ASK(reader, type, function, ...) \
  (reader).ask<type, decltype(nvml::function)>(#function __VA_OPT__(, ) __VA_ARGS__)

namespace rackgauge::sources {

// Far above any node, so that a library that answers nonsense cannot use up time or memory.
inline constexpr unsigned kMostNvidiaGpus = 256;

// What a query is for, so that its failure costs only what rests on it.
enum class NvidiaTopic { kOther, kState, kMemory, kLinks, kThrottling, kReplays, kPersistence };

struct NvidiaFailure {
  NvidiaTopic topic;
  nvml::Result result;
};

// kNone for a result that says nothing of the GPU as a whole.
node::NvidiaFault fault_of(nvml::Result result);

// Why a GPU is out of use, and what to do about it.
struct NvidiaAdvice {
  std::string_view cause;
  std::string_view remedy;
};
NvidiaAdvice advice_for(node::NvidiaFault fault);
NvidiaAdvice advice_for_recovery(unsigned action);

// Valid while the library stays started.
class NvidiaReader {
 public:
  // Takes the GPU's handle and address. Without persistence mode that may start the GPU, which takes seconds.
  NvidiaReader(NvmlLibrary& library, unsigned index);

  // The rest is only for a reader that is open. If it is not, `gpu.fault` or else the first failure says why.
  bool is_open() const { return is_open_; }

  // All but the NVLinks.
  void read_health();
  // Up to 90 queries, which is several times all the rest.
  void read_nvlinks();
  void read_throttle_reasons();

  // Whether some query of its present state has succeeded. A dead GPU may go on giving its handle, name and UUID.
  bool has_answered() const { return answers_ > 0; }
  const std::vector<NvidiaFailure>& failures() const { return failures_; }

  // Takes note of a query's result, and returns whether it succeeded. What is not supported is no failure.
  bool worked(nvml::Result result);

  template <typename Value, typename Function>
  std::optional<Value> ask(const char* name, auto... arguments) {
    Value value{};
    return worked(library_.call<Function>(name, device_, arguments..., &value)) ? std::optional(value) : std::nullopt;
  }

  NvmlLibrary& library() const { return library_; }
  nvml::Device device() const { return device_; }

  node::NvidiaGpu gpu;

 private:
  bool worked_if_known(nvml::Result result);
  std::optional<uint64_t> field(unsigned id, unsigned scope = 0);
  void read_identity();
  void read_modes();
  void read_pcie();
  void read_temperatures();
  void read_throttle_totals();
  void read_ecc();
  void read_repairs();
  void read_fabric();
  node::Counters read_link_errors(unsigned link);

  NvmlLibrary& library_;
  nvml::Device device_ = nullptr;
  bool is_open_ = false;
  NvidiaTopic topic_ = NvidiaTopic::kState;
  unsigned answers_ = 0;
  std::vector<NvidiaFailure> failures_;
};

}  // namespace rackgauge::sources
