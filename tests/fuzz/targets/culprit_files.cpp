// Two texts of /proc/interrupts, and then a client's status and mountinfo.
#include "base/safe_text.h"
#include "bench/control/local_proof.h"
#include "bench/culprits/interrupt_counts.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "support/scratch_folder.h"

namespace rackgauge::fuzz {

void culprit_files(std::string_view input) {
  std::vector<std::string_view> parts = parts_of(input);
  parts.resize(4);
  for (const InterruptCount& interrupt : interrupts_between(parts[0], parts[1], 1))
    require(interrupt.count > 0 && terminal_text(interrupt.name) == interrupt.name, "an interrupt rose, and is text");
  require(interrupts_between(parts[0], parts[0], 1).empty(), "nothing rises between equal texts");

  const std::string run(15, 'a');
  const ScratchFolder proc;
  proc.write("self/status", "NSpid: 1");
  proc.write("2/comm", run);
  proc.write("2/status", parts[2]);
  proc.write("2/mountinfo", parts[3]);
  if (control::could_list_processes({.procfs = proc.path()}, 2, run))
    require(parts[3].find("/proc") != std::string_view::npos, "a client without /proc can list nothing");
}

}  // namespace rackgauge::fuzz
