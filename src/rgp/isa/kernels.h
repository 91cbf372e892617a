// Adds up the waves of each kernel, over all shader engines and traces.
#pragma once

#include "rgp/isa/functions.h"
#include "rgp/trace.h"

namespace rackgauge::rgp {

struct LineTally {
  const Line* line = nullptr;
  uint64_t hits = 0;
  Cycle latency = 0;
  Cycle stall = 0;
  Cycle idle = 0;
  // For a wait: the access that its longest turn waited for.
  const Line* awaited = nullptr;
  Cycle longest_wait = 0;

  void note_wait(const Line* access, Cycle cycles) {
    if (access == nullptr) return;
    // The address settles a tie, so that the order of the threads does not.
    if (awaited == nullptr || std::pair(cycles, access->address) > std::pair(longest_wait, awaited->address)) {
      awaited = access;
      longest_wait = cycles;
    }
  }
};

struct LeftOut {
  uint64_t waves = 0;
  uint64_t address = ~uint64_t{0};  // The lowest at which one stopped.
};

using LeftOutWaves = std::map<Obstacle, LeftOut>;

struct Kernel {
  std::variant<CodePlace, Stop> entry;
  uint64_t load_address = 0;  // Of its code object, if that is assumed.
  std::string name;           // Empty until one of its dispatches has been seen.
  uint64_t order = ~uint64_t{0};
  uint64_t dispatches = 0;
  uint64_t waves = 0;
  uint64_t traced_waves = 0;
  LeftOutWaves left_out;
  std::map<const Function*, std::vector<LineTally>> tallies;  // By the function's lines.
};

// The decoders of several shader engines may use it at once.
class KernelTable {
 public:
  // Both must outlive it.
  KernelTable(const Contents& contents, Disassembler& disassembler) : code_(contents), functions_(disassembler) {}

  const CodeMap& code() const { return code_; }
  FunctionCache& functions() { return functions_; }

  // Null once there are too many.
  Kernel* kernel_of(const EngineEvent& dispatch);
  void add_wave(Kernel& kernel, std::span<const LineTally> tallies);
  // `kernel` is null if it is not known.
  void leave_out(Kernel* kernel, Stop why);

  // Names the kernels and puts them in order. No decoder may run meanwhile.
  void add_dispatches(const Trace& trace);
  // After the last trace: takes back the waves of a code object that was assumed where it cannot have been.
  void withdraw_false_assumptions();

  // In the order of their first dispatches.
  std::vector<const Kernel*> kernels() const;
  const LeftOutWaves& left_out_without_kernel() const { return left_out_; }

 private:
  // A code object, an address in it and an assumed load address; or else null, a pipeline and a program's address.
  using Key = std::tuple<const CodeImage*, uint64_t, uint64_t>;

  CodeMap code_;
  FunctionCache functions_;
  std::mutex mutex_;
  std::map<Key, Kernel> kernels_;
  std::map<std::tuple<uint64_t, uint64_t, uint64_t>, Kernel*> by_launch_;  // By pipeline, address and ROCm's id.
  LeftOutWaves left_out_;
  uint64_t dispatches_ = 0;
  uint64_t tallied_lines_ = 0;
};

}  // namespace rackgauge::rgp
