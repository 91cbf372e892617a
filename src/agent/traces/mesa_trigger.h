// Makes a program that runs on Mesa write an RGP capture.
#pragma once

#include <sys/types.h>

#include "base/system_files.h"
#include "base/time.h"

namespace rackgauge::agent {

struct MesaTrigger {
  // From its environment. Throws if it has no trigger, or is another user's.
  static MesaTrigger of_process(pid_t pid, const SystemFiles& files);

  // Makes the trigger file, and returns the capture once its writer has closed it.
  std::filesystem::path capture(Nanos timeout) const;

  std::filesystem::path file;
  std::filesystem::path folder = "/tmp";  // Mesa writes nowhere else.
};

}  // namespace rackgauge::agent
