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
  std::string name;  // As docs/rgp.md lists them; in an RDF container, the chunk's own.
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
