// Compares two GPU captures, kernel by kernel. docs/reference/compare.md has the rules.
#pragma once

#include "compare/comparison.h"

namespace rackgauge::compare {

inline constexpr const char* kPoolCaptures =
    "save each side's captures with 'rackgauge rgp info DIR --json FILE', and compare the two files";

// Mesa and PAL name every shader after its stage, such as _amdgpu_cs_main.
inline bool is_named_after_stage(std::string_view name) { return name.starts_with("_amdgpu_"); }

// The dispatches of one kernel that have the same thread groups.
struct Kernel {
  void add(const Kernel& more);

  uint64_t dispatches = 0;
  std::string pipeline;           // The hash of one of them.
  std::vector<double> durations;  // Of those that were traced to their end.
  bool is_nameless = false;       // Without a hash too, so they may be of any kernels.
  bool has_only_a_hash = false;
};

// One capture, or several that `rgp info` saved together, which are repeats.
struct CaptureSide {
  struct Key {
    auto operator<=>(const Key&) const = default;

    std::string name;
    std::string pipeline;  // Only where the name does not tell one kernel from another.
    std::vector<uint32_t> groups;
  };

  std::string name;
  std::map<Key, Kernel> kernels;
  size_t captures = 0;
  Status status = Status::kOk;
  bool lacks_dispatches = false;
  bool has_guessed_clock = false;
  std::set<std::string> gaps;  // The rules of the problems that can falsify a duration.
  std::set<size_t> traced_engines;
  bool traced_every_engine = true;
  std::string device;
  uint64_t shader_hz = 0;
};

// A capture, or a result of `rgp info`.
bool is_of_a_capture(const SavedFile& file);
CaptureSide read_capture_side(const SavedFile& file, const ComparePlan& plan);

// Either side may have no dispatches.
struct KernelPair {
  Subject subject;
  Kernel before;
  Kernel after;
};

struct KernelRules {
  double tolerance = 0;
  double risk = 0;  // The chance that noise alone makes a regression of one figure.
  double old_captures = 1;
  double new_captures = 1;
};

struct KernelRow {
  FigureChange change;
  std::string_view code;  // Of the finding that it belongs to; empty if none.
};

inline constexpr std::array<std::string_view, 3> kKernelFigures = {"dispatches", "duration", "total"};

// A row for each of kKernelFigures. `doubt` is a reason not to judge any kernel's times, or empty.
std::array<KernelRow, kKernelFigures.size()> judge_kernel(const KernelPair& pair, const KernelRules& rules,
                                                          std::string_view doubt);

// Fills `result`, and returns why the command fails, if it does.
std::optional<Error> compare_captures(const CaptureSide& before, const CaptureSide& after, const Rules& rules,
                                      CompareResult& result);

}  // namespace rackgauge::compare
