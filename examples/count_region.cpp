// Counts what touching fresh memory costs.
#include <rackgauge/cpu.h>

#include <iostream>
#include <vector>

int main() try {
  std::cout << "CPU: " << rackgauge::identify_cpu().uarch << '\n';

  rackgauge::RegionCounter counter("{instructions:u,cycles:u},page-faults,task-clock");
  counter.start();
  const std::vector<char> memory(64 << 20, 1);
  for (const rackgauge::EventCount& count : counter.stop()) {
    std::cout << count.name << ": " << (count.value ? std::to_string(static_cast<long>(*count.value)) : count.reason)
              << '\n';
  }
  return memory.back() - 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
