#pragma once

#include "sources/source.h"

namespace rackgauge::sources {

// What cannot be found out is empty.
struct SlurmJob {
  // The id comes from the process's cgroup, which anyone can read and the job cannot change. The rest, and the id
  // where Slurm uses no cgroups, comes from its environment, which only root and its owner can read.
  static SlurmJob of_process(std::string_view pid, ScrapeContext& in) {
    SlurmJob job;
    for (std::string_view rest = in.text_if_any(in.proc, pid, "/environ"); !rest.empty();) {
      std::string_view value = take_until(rest, '\0');
      const std::string_view name = take_until(value, '=');
      value = value.substr(0, kLongestValue);
      if (name == "SLURM_JOB_ID") job.id = value;
      if (name == "SLURM_JOB_USER") job.user = value;
      if (name == "SLURM_JOB_ACCOUNT") job.account = value;
      if (name == "SLURM_JOB_PARTITION") job.partition = value;
    }
    const std::string_view cgroups = in.text_if_any(in.proc, pid, "/cgroup");
    constexpr std::string_view kMark = "/job_";
    if (const size_t mark = cgroups.find(kMark, cgroups.find("slurm")); mark != std::string_view::npos) {
      const std::string_view rest = cgroups.substr(mark + kMark.size());
      job.id = rest.substr(0, rest.find_first_not_of("0123456789"));
    }
    return job;
  }

  static constexpr size_t kLongestValue = 128;

  std::string id;
  std::string user;
  std::string account;
  std::string partition;
};

}  // namespace rackgauge::sources
