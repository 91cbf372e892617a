#include "sources/jobs/slurm_job.h"

namespace rackgauge::sources {
namespace {

constexpr size_t kLongestSlurmValue = 128;

// An "s", and 64 bits in Crockford's base 32.
bool is_sluid(std::string_view name) {
  return name.size() == 14 && name.starts_with('s') &&
         name.find_first_not_of("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 1) == std::string_view::npos;
}

// Each step's slurmstepd is the first process in the step's folder `slurm`, and has a title like "slurmstepd: [7.0]".
std::string number_from_slurmstepd(const std::string& job_folder, ScrapeContext& in) {
  constexpr std::string_view kTitle = "slurmstepd: [";
  for (const std::string& step : in.folders_in(job_folder)) {
    std::string_view pids = in.text_if_any(job_folder, step, "/slurm/cgroup.procs");
    const std::string pid(digits_after("", take_word(pids)));
    if (pid.empty()) continue;
    std::string_view title = in.text_if_any(in.proc, pid, "/cmdline");
    const std::string_view number = digits_after(kTitle, take_until(title, '.'));
    if (!number.empty()) return std::string(number);
  }
  return {};
}

}  // namespace

std::optional<SlurmCgroup> SlurmCgroup::of_path(std::string_view path) {
  // From inside a cgroup namespace, the paths of others begin with the way out of it.
  while (path.starts_with("/../")) path.remove_prefix(3);
  if (!path.starts_with('/')) return std::nullopt;
  std::string_view rest = path.substr(1);
  std::string_view level = take_until(rest, '/');
  const bool is_version_1 = level == "slurm" || (level.starts_with("slurm_") && rest.starts_with("uid_"));
  if (is_version_1) {
    if (digits_after("uid_", take_until(rest, '/')).empty()) return std::nullopt;
  } else {
    // systemd delegates services and scopes to users and containers, but never slices.
    while (level.ends_with(".slice")) level = take_until(rest, '/');
    if (level != "slurmstepd.scope" && !level.ends_with("_slurmstepd.scope")) return std::nullopt;
  }
  const size_t start = path.size() - rest.size();
  const std::string_view name = take_until(rest, '/');
  SlurmCgroup cgroup{.folder = path.substr(0, start + name.size()), .number = digits_after("job_", name)};
  if (!is_version_1 && is_sluid(name)) cgroup.sluid = name;
  return cgroup.number.empty() && cgroup.sluid.empty() ? std::nullopt : std::optional(cgroup);
}

std::optional<SlurmCgroup> SlurmCgroup::of_memberships(std::string_view lines) {
  while (!lines.empty()) {
    // "4:cpu,cpuacct:/path". The path may have colons too.
    std::string_view line = take_line(lines);
    take_until(line, ':');
    take_until(line, ':');
    if (const std::optional<SlurmCgroup> cgroup = of_path(line)) return cgroup;
  }
  return std::nullopt;
}

SlurmJob SlurmJob::of_cgroup(const SlurmCgroup& cgroup, ScrapeContext& in) {
  SlurmJob job{.id = std::string(cgroup.number), .sluid = std::string(cgroup.sluid)};
  if (job.id.empty()) job.id = number_from_slurmstepd(fmt::format("{}fs/cgroup{}/", in.sys, cgroup.folder), in);
  if (job.id.empty()) job.id = job.sluid;
  return job;
}

SlurmJob SlurmJob::of_process(std::string_view pid, ScrapeContext& in) {
  const std::string memberships(in.text_if_any(in.proc, pid, "/cgroup"));
  const std::optional<SlurmCgroup> cgroup = SlurmCgroup::of_memberships(memberships);
  SlurmJob job = cgroup ? of_cgroup(*cgroup, in) : SlurmJob();
  for (std::string_view rest = in.text_if_any(in.proc, pid, "/environ"); !rest.empty();) {
    std::string_view value = take_until(rest, '\0');
    const std::string_view name = take_until(value, '=');
    value = value.substr(0, kLongestSlurmValue);
    if (name == "SLURM_JOB_ID" && !cgroup) job.id = value;
    if (name == "SLURM_JOB_SLUID" && !cgroup) job.sluid = value;
    if (name == "SLURM_JOB_USER") job.user = value;
    if (name == "SLURM_JOB_ACCOUNT") job.account = value;
    if (name == "SLURM_JOB_PARTITION") job.partition = value;
  }
  return job;
}

}  // namespace rackgauge::sources
