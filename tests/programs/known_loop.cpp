// known-loop N: runs a loop of exactly 2 x N instructions.
// known-loop N EVENTS: counts that loop itself, and prints "name value running_share read_directly" for each event.
#include <rackgauge/cpu.h>

#include <cstdio>
#include <cstdlib>

namespace {

void run_loop(unsigned long turns) {
#if defined(__x86_64__)
  asm volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#else
  asm volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(turns) : : "cc");
#endif
}

}  // namespace

int main(int argc, char** argv) try {
  const unsigned long turns = std::strtoul(argc > 1 ? argv[1] : "1", nullptr, 10);
  if (argc < 3) {
    run_loop(turns);
    return 0;
  }
  rackgauge::RegionCounter counter(argv[2]);
  run_loop(turns);
  counter.start();
  run_loop(turns);
  for (const rackgauge::EventCount& count : counter.stop()) {
    std::printf("%s %.0f %f %d\n", count.name.c_str(), count.value.value_or(-1), count.running_share,
                count.read_directly ? 1 : 0);
  }
  return 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
