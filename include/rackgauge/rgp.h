// Reads and writes Radeon GPU Profiler captures. Link with the CMake target rackgauge_rgp.
// Failures are thrown as std::runtime_error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace rackgauge::rgp {

enum class Severity { kWarning, kError };

struct Problem {
  uint64_t offset = 0;  // In the file.
  std::string rule;
  Severity severity = Severity::kError;
  std::string message;
  std::string remedy;
};

enum class ClockOrigin { kReported, kSubstituted, kMissing };

// What a capture says of one clock.
struct ClockReading {
  std::optional<uint64_t> hz;
  ClockOrigin origin = ClockOrigin::kMissing;
  std::optional<uint64_t> recovered_hz;  // From the trace's real-time tokens.
};

struct ChunkView {
  std::string name;  // As docs/reference/rgp.md lists them; in an RDF container, the chunk's own.
  uint64_t offset = 0;
  std::span<const std::byte> header;
  std::span<const std::byte> data;  // Decompressed.
};

struct StreamView {
  unsigned shader_engine = 0;
  uint64_t waves = 0;       // Launches.
  uint64_t last_cycle = 0;  // The time of the last whole token.
  std::span<const std::byte> tokens;
};

// A dispatch or a draw, from the start of its first wave to the end of its last.
struct Dispatch {
  std::string name;
  int64_t start_ns = 0;
  std::optional<int64_t> duration_ns;  // None if no traced shader engine ran a wave of it.
  uint64_t waves = 0;
};

// What most of a line's time was spent waiting for.
enum class WaitCause {
  kNone,
  kVectorMemory,
  kScalarMemory,
  kLds,
  kBarrier,   // The other waves of its workgroup.
  kUnit,      // It was ready, but its unit was busy.
  kOperands,  // It was not ready: an earlier result, or the instruction itself, had not arrived.
  kLaunch,    // The first instruction of a function, which had to be fetched.
  kEnd,       // s_endpgm, while the wave's last stores completed.
};

// One instruction, summed over the waves that were followed. docs/reference/rgp-isa.md defines the figures.
struct InstructionLine {
  uint64_t code_object = 0;  // ROCm's id, or else its place in the capture, from 1.
  uint64_t address = 0;      // In the code object.
  std::string text;
  std::string function;  // On the first line of a function that has a symbol.
  std::string source;    // "FILE:LINE", if the code object has DWARF.
  uint64_t hits = 0;
  uint64_t latency_cycles = 0;
  uint64_t stall_cycles = 0;  // Part of the latency.
  uint64_t idle_cycles = 0;   // Before it began.
  WaitCause waits_for = WaitCause::kNone;
  std::optional<uint64_t> awaited_address;  // Of the memory access that it waits for.
  std::optional<uint64_t> target_address;   // Of a branch.
};

struct KernelProfile {
  std::string name;
  uint64_t dispatches = 0;
  uint64_t waves = 0;           // Launched on all shader engines of the capture.
  uint64_t traced_waves = 0;    // Followed to s_endpgm.
  uint64_t left_out_waves = 0;  // They left instruction tokens, but could not be followed.
  std::string instruction_set;  // As LLVM names it, such as "gfx1100".
  bool instruction_set_assumed = false;
  bool code_object_assumed = false;
  std::vector<InstructionLine> lines;  // None if no wave was followed.
};

struct InstructionProfile {
  std::vector<KernelProfile> kernels;  // In the order of their first dispatches.
  uint64_t left_out_waves = 0;         // Those of no known kernel too.
  std::vector<Problem> problems;       // The capture's, and why waves were left out.
};

// An ELF file that the capture lacks. Dispatches find it by its hash, or else by the GPU address that it was loaded at.
struct CodeObjectView {
  std::span<const std::byte> elf;
  uint64_t load_address = 0;
  uint64_t rocm_id = 0;  // The N of rocprofv3's code_object_id_N, by which its streams name the code object.
};

// A capture, an RDF container or a bare stream. Views stay valid while any copy of the reader lives.
// The file is mapped. If it shrinks, what it lost reads as zeros: for that the first reader installs a handler of
// SIGBUS, which passes other faults on to the one before it.
class Reader {
 public:
  // Throws only if the file cannot be opened. A damaged one gives what can be read, and problems().
  explicit Reader(const std::filesystem::path& path);

  const std::vector<Problem>& problems() const;
  std::vector<ChunkView> chunks() const;
  std::vector<StreamView> streams() const;
  ClockReading shader_clock() const;
  ClockReading memory_clock() const;
  // Decodes the streams again, so that a reader itself stays small. Throws if the file has shrunk.
  std::vector<Dispatch> dispatches() const;
  // Follows the traced waves through their code. It forks a child, which loads libLLVM. Without that library, all waves
  // are left out, and a problem says so. Throws if the file has shrunk, or one of `code_objects` is not an ELF file.
  InstructionProfile instructions(std::span<const CodeObjectView> code_objects = {}) const;

 private:
  friend class Writer;
  struct State;
  std::shared_ptr<const State> state_;
};

// What the caller knows of a clock. Zero is unknown.
struct ClockHints {
  uint64_t given_hz = 0;   // Overrides everything else.
  uint64_t device_hz = 0;  // The device's own figure, for when nothing can be recovered.
};

enum class ClockSource {
  kGiven,
  kRecovered,
  kDevice,
  kAssumed,  // A guess, so times are only relative. Warn the user.
  kCapture,  // Left as the capture reports it.
};

struct ClockChoice {
  uint64_t hz = 0;
  ClockSource source = ClockSource::kAssumed;
};

struct ClockChoices {
  ClockChoice shader;
  ClockChoice memory;
};

// Writes a capture. It copies what it is given, and never writes a clock of zero.
class Writer {
 public:
  Writer();
  // Starts from all that `capture` holds. If that is sound and nothing is added, the same bytes are written.
  explicit Writer(const Reader& capture);
  Writer(Writer&& other) noexcept;
  Writer& operator=(Writer&& other) noexcept;
  ~Writer();

  // A bare stream. Several for one shader engine are successive traces.
  void add_stream(unsigned shader_engine, std::span<const std::byte> tokens);
  // An ELF file. Dispatches find it by its hash, or else by the GPU address that it was loaded at.
  void add_code_object(std::span<const std::byte> elf, uint64_t load_address = 0);

  // Writes the file whole or not at all, and says which clocks it holds.
  ClockChoices write(const std::filesystem::path& path, ClockHints shader = {}, ClockHints memory = {}) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rackgauge::rgp
