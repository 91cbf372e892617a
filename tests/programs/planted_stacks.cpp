// A program for `profile` to look at, built without frame pointers. Each mode plants known shares of CPU time or of
// waiting, and measures them by the kernel's clocks, so that a busy machine does not change them.
//
// Usage: planted-stacks MODE SECONDS
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fstream>
#include <map>
#include <string>
#include <thread>

namespace {

volatile unsigned long sink = 0;

double seconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

// Inlined, so that the time is the caller's own.
[[gnu::always_inline]] inline void spin(double seconds) {
  const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
  while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (int turn = 0; turn < 50'000; ++turn) sink = sink + 1;
  }
}

// Returns how long it really took.
[[gnu::always_inline]] inline double nap(double seconds) {
  const double start = seconds_on(CLOCK_MONOTONIC);
  usleep(static_cast<useconds_t>(seconds * 1e6));
  return seconds_on(CLOCK_MONOTONIC) - start;
}

[[gnu::always_inline]] inline void touch_pages(size_t pages) {
  const auto page = static_cast<size_t>(getpagesize());
  auto* memory = static_cast<volatile char*>(
      mmap(nullptr, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (size_t index = 0; index < pages; ++index) memory[index * page] = 1;
  munmap(const_cast<char*>(memory), pages * page);
}

}  // namespace

namespace planted {

template <int kShare>
struct Worker {
  [[gnu::noinline]] static void work(double seconds) { spin(seconds * kShare / 100); }
};

}  // namespace planted

extern "C" {

[[gnu::noinline]] void sixty(double seconds) { spin(0.6 * seconds); }
[[gnu::noinline]] void thirty(double seconds) { spin(0.3 * seconds); }
[[gnu::noinline]] void middle(double seconds) { thirty(seconds); }

[[gnu::noinline]] void shares(double seconds) {
  constexpr int kRounds = 5;
  for (int round = 0; round < kRounds; ++round) {
    sixty(seconds / kRounds);
    middle(seconds / kRounds);
    planted::Worker<10>::work(seconds / kRounds);
  }
}

[[gnu::noinline]] double long_nap() { return nap(0.03); }
[[gnu::noinline]] double short_nap() { return nap(0.002); }

// Prints the seconds in each kind of nap.
[[gnu::noinline]] void naps(double seconds) {
  double in_long = 0;
  double in_short = 0;
  while (in_long + in_short < seconds) {
    in_long += long_nap();
    for (int count = 0; count < 5; ++count) in_short += short_nap();
    thirty(0.01);
  }
  std::printf("%f %f\n", in_long, in_short);
}

// 200 frames take about 25 KB.
// NOLINTNEXTLINE(misc-no-recursion): the depth is what is planted.
[[gnu::noinline]] void descend(int depth, double seconds) {
  std::array<volatile unsigned char, 100> ballast{};
  if (depth > 1) {
    descend(depth - 1, seconds);
  } else {
    sixty(seconds / 0.6);
  }
  sink = ballast[0];
}

[[gnu::noinline]] void compare_slowly(double seconds) { spin(seconds); }

// Its stack passes through libc and a signal's frame.
[[gnu::noinline]] void handle_signal(double seconds) {
  static double length = seconds;
  std::signal(SIGUSR1, [](int) { compare_slowly(length); });
  std::raise(SIGUSR1);
}

[[gnu::noinline]] void many_faults() { touch_pages(300); }
[[gnu::noinline]] void few_faults() { touch_pages(100); }

[[gnu::noinline]] void faults(double seconds) {
  for (const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds; seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;) {
    many_faults();
    few_faults();
    thirty(0.01);
  }
}

// Runs a copy of a counting loop from anonymous memory, and names it in a perf map before or after.
[[gnu::noinline]] void generated(double seconds, bool is_named_first) {
#if defined(__aarch64__)
  constexpr auto kLoop = std::to_array<unsigned>({0xf1000400, 0x54ffffe1, 0xd65f03c0});  // subs x0, 1; b.ne; ret
#else
  constexpr auto kLoop = std::to_array<unsigned char>({0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3});  // dec rdi; jnz; ret
#endif
  auto* code = static_cast<char*>(
      mmap(nullptr, sizeof kLoop, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::memcpy(code, kLoop.data(), sizeof kLoop);
  __builtin___clear_cache(code, code + sizeof kLoop);
  const auto write_map = [&] {
    std::ofstream("/tmp/perf-" + std::to_string(getpid()) + ".map")
        << std::hex << reinterpret_cast<uintptr_t>(code) << ' ' << sizeof kLoop << " js:hot <b>; \x1b[31mloop\n";
  };
  if (is_named_first) write_map();
  while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < seconds) reinterpret_cast<void (*)(long)>(code)(1'000'000);
  if (!is_named_first) write_map();
}

// Three threads of equal work. On one CPU, each waits for twice as long as it runs.
[[gnu::noinline]] void threads(double seconds) {
  std::array<std::jthread, 3> workers;
  for (std::jthread& worker : workers) {
    worker = std::jthread([=] {
      prctl(PR_SET_NAME, "worker");
      sixty(seconds / 3 / 0.6);
    });
  }
}

// Two threads pass a byte to and fro, as fast as they can switch.
[[gnu::noinline]] void ping_pong(double seconds) {
  std::array<int, 2> there{};
  std::array<int, 2> back{};
  if (pipe(there.data()) != 0 || pipe(back.data()) != 0) return;
  const std::jthread echo([&] {
    for (char byte = 0; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;) {
    }
  });
  char byte = 0;
  for (const double end = seconds_on(CLOCK_MONOTONIC) + seconds; seconds_on(CLOCK_MONOTONIC) < end;) {
    if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) break;
  }
  close(there[1]);
}

[[gnu::noinline]] void stuck(double seconds) {
  std::puts("ready");
  std::fflush(stdout);
  sink = static_cast<unsigned long>(nap(seconds));
}
}

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(double)> modes = {
      {"shares", shares},
      {"naps", naps},
      {"deep", [](double seconds) { descend(200, seconds); }},
      {"bottomless", [](double seconds) { descend(2000, seconds); }},
      {"signal", handle_signal},
      {"faults", faults},
      {"generated", [](double seconds) { generated(seconds, true); }},
      {"generated-late", [](double seconds) { generated(seconds, false); }},
      {"threads", threads},
      {"headless",
       [](double seconds) {
         std::thread(sixty, seconds / 0.6).detach();
         pthread_exit(nullptr);
       }},
      {"ping-pong", ping_pong},
      {"stuck", stuck},
  };
  if (argc != 3 || !modes.contains(argv[1])) return 2;
  modes.at(argv[1])(std::strtod(argv[2], nullptr));
}
