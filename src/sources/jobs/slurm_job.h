// Which Slurm job a process or a cgroup belongs to.
#pragma once

#include "sources/source.h"

namespace rackgauge::sources {

// A job's cgroup, as Slurm names it. It has either a number or a SLUID, the opaque id of Slurm 26.05 and later.
struct SlurmCgroup {
  // For a path such as "/system.slice/slurmstepd.scope/job_7/step_0". None unless it is in a job's cgroup, at a place
  // where only root can make one. The result points into `path`.
  static std::optional<SlurmCgroup> of_path(std::string_view path);
  // For the text of /proc/PID/cgroup.
  static std::optional<SlurmCgroup> of_memberships(std::string_view lines);

  std::string_view folder;  // The job's own, without its steps.
  std::string_view number;
  std::string_view sluid;
};

// What cannot be found out is empty.
struct SlurmJob {
  // Gives the ids alone.
  static SlurmJob of_cgroup(const SlurmCgroup& cgroup, ScrapeContext& in);
  // The ids come from the process's cgroup, which anyone can read and the job cannot change. The rest, and the ids
  // where Slurm uses no cgroups, come from its environment, which only root and its owner can read.
  static SlurmJob of_process(std::string_view pid, ScrapeContext& in);

  std::string id;  // The number; or, if that cannot be known, the SLUID, which Slurm's commands take in its place.
  std::string sluid;
  std::string user;
  std::string account;
  std::string partition;
};

}  // namespace rackgauge::sources
