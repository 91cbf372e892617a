// The result of `profile`. docs/reference/profile.md describes it.
#pragma once

#include "result/cpu.h"

namespace rackgauge {

// A thread is on a CPU, waits for one, or waits for something else.
enum class ThreadState { kRunning, kRunnable, kBlocked };

inline constexpr auto kThreadStates = std::to_array<Named<ThreadState>>(
    {{"running", ThreadState::kRunning}, {"runnable", ThreadState::kRunnable}, {"blocked", ThreadState::kBlocked}});
constexpr const auto& names_of(ThreadState) { return kThreadStates; }

// A marker is no code: it says why a stack is not whole, as "[truncated]" does.
enum class FrameKind { kUser, kKernel, kMarker };

inline constexpr auto kFrameKinds = std::to_array<Named<FrameKind>>(
    {{"user", FrameKind::kUser}, {"kernel", FrameKind::kKernel}, {"marker", FrameKind::kMarker}});
constexpr const auto& names_of(FrameKind) { return kFrameKinds; }

// Names are the profiled programs' own, and may hold any character.
struct ProfileResult : Envelope, EventTables {
  static constexpr std::string_view kName = "profile";

  struct Event {
    std::string name;
    std::string unit;  // "ns" for a clock; empty for a plain count.
    std::optional<Unavailable> unavailable;
    RACKGAUGE_FIELDS(name, or_null(unit), flattened(unavailable))
  };
  // A program, a library, the kernel, or memory with generated code.
  struct Object {
    std::string path;
    std::string build_id;
    std::string problem;  // Why some of its functions have no name.
    RACKGAUGE_FIELDS(path, or_null(build_id), if_set(problem))
  };
  struct Function {
    std::string name;    // Demangled. Code without a name is "[libfoo.so]", or "[unknown]".
    std::string symbol;  // As the object has it, if that differs.
    FrameKind kind = FrameKind::kUser;
    std::optional<uint32_t> object;
    RACKGAUGE_FIELDS(name, if_set(symbol), kind, object)
  };
  // Threads that have one name share their stacks.
  struct Stack {
    std::string thread;
    ThreadState state = ThreadState::kRunning;
    std::vector<uint32_t> frames;  // Into `functions`, root first.
    uint64_t samples = 0;          // Or, off the CPU, waits.
    std::vector<uint64_t> counts;  // On the CPU: one for each of `events`.
    Nanos wait_ns = 0;             // Off the CPU.
    RACKGAUGE_FIELDS(thread, state, frames, samples, if_set(counts), if_set(wait_ns))
  };
  // They add up to the time for which the thread was watched.
  struct Times {
    Nanos running_ns = 0;
    Nanos runnable_ns = 0;
    Nanos blocked_ns = 0;
    Nanos unknown_ns = 0;  // The kernel dropped the records that would tell.
    RACKGAUGE_FIELDS(running_ns, runnable_ns, blocked_ns, unknown_ns)
  };
  struct Slice {
    ThreadState state = ThreadState::kRunning;
    Nanos start_ns = 0;  // Since `start_monotonic_ns`.
    Nanos length_ns = 0;
    std::optional<unsigned> cpu;    // While it ran.
    std::optional<uint32_t> stack;  // Into `stacks`: where it waited.
    RACKGAUGE_FIELDS(state, start_ns, length_ns, if_set(cpu), if_set(stack))
  };
  struct Thread {
    int pid = 0;
    int tid = 0;
    std::string name;
    Nanos start_ns = 0;  // Since `start_monotonic_ns`.
    Nanos life_ns = 0;   // As far as it was watched.
    Times times;
    std::vector<Slice> slices;  // In order of time, without those up to `slice_floor_ns` long.
    RACKGAUGE_FIELDS(pid, tid, name, start_ns, life_ns, flattened(times), slices)
  };
  // Something that the figures lack, or that bends them.
  struct Note {
    std::string code;
    std::string message;
    std::string remedy;
    RACKGAUGE_FIELDS(code, message, or_null(remedy))
  };

  // What a stack weighs on the CPU: its count of the first event. Off it: its wait.
  static uint64_t weight_of(const Stack& stack) {
    if (stack.state != ThreadState::kRunning) return static_cast<uint64_t>(stack.wait_ns);
    return stack.counts.empty() ? 0 : stack.counts.front();
  }
  // Throws an Error if an index points nowhere, as in a damaged file. Views rely on it.
  void check_references() const;

  std::string target;
  std::optional<CountedCommand> program;  // Stored as "command", in place of the envelope's.
  Nanos start_monotonic_ns = 0;           // These two are 0 if sampling never began.
  Nanos start_unix_ns = 0;
  std::optional<Nanos> window;
  std::vector<Event> events;          // The first triggers the samples.
  std::optional<uint64_t> frequency;  // Samples a second. There is either this,
  std::optional<uint64_t> period;     // or this: events for each sample.
  bool off_cpu = false;

  uint64_t samples = 0;            // On the CPU.
  uint64_t truncated_samples = 0;  // Of those: their stack does not reach its root.
  uint64_t lost_samples = 0;       // The kernel had no room for them.
  uint64_t lost_wait_stacks = 0;   // The same, of --off-cpu.
  uint64_t lost_records = 0;       // The same, of switches, maps and names.
  uint64_t throttles = 0;          // How often the kernel paused the sampling, as too fast.
  Nanos throttled_ns = 0;
  std::vector<Note> notes;

  std::vector<Object> objects;
  std::vector<Function> functions;
  std::vector<Stack> stacks;
  std::optional<Times> times;   // Of all threads. None if switches were not recorded.
  std::vector<Thread> threads;  // Most running time first.
  uint64_t threads_dropped = 0;
  Nanos slice_floor_ns = 0;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), inherited<EventTables>(*this), target, keyed("command", program),
                   or_null(start_monotonic_ns), or_null(start_unix_ns), in_seconds(window), events, frequency, period,
                   off_cpu, samples, truncated_samples, lost_samples, lost_wait_stacks, lost_records, throttles,
                   throttled_ns, notes, objects, functions, stacks, times, threads, threads_dropped, slice_floor_ns)
};

inline void complete_saved(ProfileResult& profile) { profile.check_references(); }

// A function's part of the stacks on the CPU, or of those off it. Weights are those of ProfileResult::weight_of().
struct FunctionTotals {
  uint32_t function = 0;
  uint64_t self = 0;             // On the CPU it was the leaf. Off it, it was the last frame outside the kernel.
  uint64_t total = 0;            // It was anywhere in the stack; once, however often.
  uint64_t runnable = 0;         // Of `total`, off the CPU: the wait was for a CPU.
  std::vector<uint64_t> counts;  // Of each event, while it was the leaf.
};

struct TopFunctions {
  uint64_t weight = 0;               // Of all stacks.
  std::vector<FunctionTotals> rows;  // On the CPU, by `self` and then `total`; off it, by `total`.
};

TopFunctions top_functions(const ProfileResult& profile, bool off_cpu);
// Instructions for each cycle, if the profile has both events.
std::optional<double> ipc_of(const ProfileResult& profile, std::span<const uint64_t> counts);

}  // namespace rackgauge
