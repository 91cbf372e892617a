#include "base/host_info.h"

#include <sys/utsname.h>

namespace rackgauge {

HostInfo HostInfo::read(const SystemFiles& files) {
  utsname system{};
  uname(&system);
  return {.name = system.nodename,
          .boot_id = files.read_proc("sys/kernel/random/boot_id"),
          .kernel = system.release,
          .architecture = system.machine};
}

}  // namespace rackgauge
