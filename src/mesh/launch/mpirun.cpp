#include "mesh/launch/mpirun.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/child_process.h"
#include "base/environment.h"
#include "base/output_file.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "mesh/launch/mpi_settings.h"
#include "mesh/launch/remote_shell.h"

namespace rackgauge::mesh {
namespace {

constexpr const char* kMpirunHint =
    "install Open MPI or MPICH on every host (Debian: openmpi-bin or mpich), and put its mpirun on the PATH or name it "
    "in RACKGAUGE_MPIRUN; with any other launcher, start 'rackgauge mesh' under it";

// The launcher starts in a directory that every host has, and each rank then goes to the user's if its host has that.
constexpr const char* kEnterFolderScript = R"(cd "$0" 2>/dev/null || cd; exec "$@")";

std::optional<std::filesystem::path> program_on_path(std::string_view name) {
  const bool is_path = name.find('/') != std::string_view::npos;
  for (const std::string_view folder : split(is_path ? "" : environment("PATH"), ':')) {
    const std::filesystem::path file = std::filesystem::path(folder) / name;
    std::error_code ignored;
    if (access(file.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(file, ignored))
      return std::filesystem::absolute(file);
  }
  return std::nullopt;
}

Mpirun identify_mpirun(const std::filesystem::path& file) {
  constexpr Nanos kTimeForVersion = 30 * kSecond;
  constexpr unsigned kFirstWithPrrte = 5;
  const ChildOutput said = ChildProcess({.words = {file, "--version"}, .hint = kMpirunHint})
                               .finish(Deadline::after(kTimeForVersion), 64 * kKiB);
  const std::string& text = said.output;
  if (text.find("HYDRA build details") != std::string::npos) return {file, MpiFamily::kMpich};
  for (const std::string_view name : {"(Open MPI) ", "(OpenRTE) "}) {
    const size_t place = text.find(name);
    if (place == std::string::npos) continue;
    const std::string_view release = std::string_view(text).substr(place + name.size());
    return {file, MpiFamily::kOpenMpi, parse_number<unsigned>(split(release, '.').front()) >= kFirstWithPrrte};
  }
  throw Error(fmt::format("{} is the launcher of neither Open MPI nor MPICH: its --version prints '{}'",
                          terminal_text(file.string()), said.last_words()),
              kMpirunHint);
}

bool is_any_set(std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [](const char* name) { return !environment(name).empty(); });
}

class MpirunCommand {
 public:
  MpirunCommand(const Mpirun& mpirun, std::span<const JobHost> hosts, const ControlNetwork& network,
                const std::filesystem::path& scratch)
      : mpirun_(mpirun), network_(network), host_file_(scratch / "hosts") {
    variables_[kLaunchedVariable] = network.for_ranks.empty() ? kAnyNetwork : network.for_ranks;
    if (const auto library = mpirun.own_library()) set_default(kMpiLibraryVariable, *library);
    if (!mpirun.has_users_remote_shell() && !environment("RACKGAUGE_SSH").empty()) {
      shell_script_ = scratch / "remote-shell";
      OutputFile(shell_script_, std::nullopt).write(kRemoteShellScript);
    }
    write_host_file(hosts);
    mpirun.family == MpiFamily::kOpenMpi ? set_up_open_mpi() : set_up_hydra();
  }

  std::vector<std::string> words(std::span<const std::string> rank_command) const {
    // env would take a path with '=' in it for one more variable, so a shell stands between.
    std::vector<std::string> all = {"env"};
    for (const auto& [name, value] : variables_) all.push_back(fmt::format("{}={}", name, value));
    all.insert(all.end(), {"/bin/sh", "-c", R"(exec "$0" "$@")", mpirun_.file});
    all.insert(all.end(), options_.begin(), options_.end());
    std::error_code ignored;
    all.insert(all.end(), {"-n", std::to_string(ranks_), "-wdir", "/", "/bin/sh", "-c", kEnterFolderScript,
                           std::filesystem::current_path(ignored) / "."});
    all.insert(all.end(), rank_command.begin(), rank_command.end());
    return all;
  }

 private:
  void set_default(const std::string& name, const std::string& value) {
    if (environment(name.c_str()).empty()) variables_[name] = value;
  }

  // A setting of Open MPI's launcher, by its names before and from release 5. That release reads both.
  void set_launcher_default(const std::string& old_name, const std::string& new_name, const std::string& value) {
    if (environment(("OMPI_MCA_" + old_name).c_str()).empty())
      set_default(mpirun_.is_prrte ? "PRTE_MCA_" + new_name : "OMPI_MCA_" + old_name, value);
  }

  // This host goes by a name that the launcher is sure to know for its own, and so needs no ssh.
  void write_host_file(std::span<const JobHost> hosts) {
    const bool is_hydra = mpirun_.family == MpiFamily::kMpich;
    const std::string own = is_hydra && network_.own ? ipv4_text(network_.own->subnet.address) : "localhost";
    std::string text;
    for (const JobHost& host : hosts) {
      text += fmt::format("{}{}{}\n", host.is_this_host ? own : host.name, is_hydra ? ":" : " slots=", host.ranks);
      ranks_ += host.ranks;
    }
    OutputFile(host_file_, std::nullopt).write(text);
  }

  void set_up_open_mpi() {
    variables_.merge(open_mpi_over_tcp());
    options_ = {"--hostfile", host_file_};
    // Where it gathers lines, release 5 garbles output that comes in large pieces.
    if (mpirun_.is_prrte) options_.insert(options_.end(), {"--output", ":raw"});
    if (geteuid() == 0) options_.emplace_back("--allow-run-as-root");
    if (!is_any_set({"OMPI_MCA_rmaps_base_mapping_policy", "PRTE_MCA_rmaps_default_mapping_policy"}))
      options_.insert(options_.end(), {"--map-by", "slot"});
    if (!is_any_set({"OMPI_MCA_hwloc_base_binding_policy", "PRTE_MCA_hwloc_default_binding_policy"}))
      options_.insert(options_.end(), {"--bind-to", "none"});
    // Else it would cut the domain off a name, and ssh might reach another of that host's addresses.
    set_launcher_default("orte_keep_fqdn_hostnames", "prte_keep_fqdn_hostnames", "1");
    // Release 5 refuses loopback here. A job on this host alone has no daemons to reach.
    if (network_.own && !(mpirun_.is_prrte && network_.own->is_loopback()) &&
        !is_any_set({"OMPI_MCA_oob_tcp_if_exclude", "PRTE_MCA_prte_if_exclude"}))
      set_launcher_default("oob_tcp_if_include", "prte_if_include", network_.own->subnet.to_string());
    if (!mpirun_.has_users_remote_shell()) {
      // The list decides, also within a batch job, and only this host needs keys to the others.
      set_launcher_default("plm", "plm", mpirun_.is_prrte ? "ssh" : "rsh");
      set_launcher_default("ras", "ras", "^slurm,tm,pbs,lsf,gridengine");
      set_launcher_default("plm_rsh_no_tree_spawn", "plm_ssh_no_tree_spawn", "1");
    }
    if (!shell_script_.empty()) set_launcher_default("plm_rsh_agent", "plm_ssh_agent", "/bin/sh " + shell_script_);
    forward_variables();
  }

  // Hydra passes on every variable, and Open MPI only its own.
  void forward_variables() {
    std::set<std::string> names = {kLaunchedVariable};
    if (variables_.contains(kMpiLibraryVariable)) names.insert(kMpiLibraryVariable);
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string_view name = split(*entry, '=').front();
      if (name.starts_with("RACKGAUGE_") || name == "LD_LIBRARY_PATH") names.emplace(name);
    }
    // It refuses -x beside this list.
    constexpr const char* kList = "OMPI_MCA_mca_base_env_list";
    if (!environment(kList).empty()) {
      variables_[kList] = fmt::format("{};{}", environment(kList), fmt::join(names, ";"));
    } else {
      for (const std::string& name : names) options_.insert(options_.end(), {"-x", name});
    }
  }

  void set_up_hydra() {
    // Without the last option, Hydra kills rank 0 as soon as another rank dies, before it can save and name that rank.
    options_ = {"-f", host_file_, "-genvall", "-disable-auto-cleanup"};
    if (network_.own) options_.insert(options_.end(), {"-localhost", ipv4_text(network_.own->subnet.address)});
    set_default("HYDRA_BINDING", "none");
    if (mpirun_.has_users_remote_shell()) return;
    set_default("HYDRA_RMK", "user");
    // To what it takes for ssh, it adds options of ssh's.
    variables_["HYDRA_LAUNCHER"] = shell_script_.empty() ? "ssh" : "rsh";
    if (shell_script_.empty()) return;
    variables_["HYDRA_LAUNCHER_EXEC"] = "/bin/sh";
    variables_["HYDRA_LAUNCHER_EXTRA_ARGS"] = shell_script_;
  }

  const Mpirun& mpirun_;
  const ControlNetwork& network_;
  std::string host_file_;
  std::string shell_script_;
  size_t ranks_ = 0;
  Variables variables_;
  std::vector<std::string> options_;
};

}  // namespace

Mpirun Mpirun::find() {
  if (const std::string_view named = environment("RACKGAUGE_MPIRUN"); !named.empty()) {
    if (const auto file = program_on_path(named)) return identify_mpirun(*file);
    throw Error(fmt::format("there is no program '{}', which RACKGAUGE_MPIRUN names", terminal_text(named)),
                "set it to one program, without arguments");
  }
  for (const char* name : {"mpirun", "mpiexec"}) {
    if (const auto file = program_on_path(name)) return identify_mpirun(*file);
  }
  throw Error("there is no mpirun on the PATH", kMpirunHint);
}

std::optional<std::filesystem::path> Mpirun::own_library() const {
  std::error_code ignored;
  const std::filesystem::path prefix = std::filesystem::canonical(file, ignored).parent_path().parent_path();
  if (prefix == "/usr") return std::nullopt;
  for (const char* folder : {"lib", "lib64"}) {
    std::filesystem::path library = prefix / folder / library_names(family).front();
    if (std::filesystem::exists(library, ignored)) return library;
  }
  return std::nullopt;
}

bool Mpirun::has_users_remote_shell() const {
  if (family == MpiFamily::kMpich) {
    return is_any_set({"HYDRA_LAUNCHER", "HYDRA_LAUNCHER_EXEC", "HYDRA_LAUNCHER_EXTRA_ARGS", "HYDRA_BOOTSTRAP",
                       "HYDRA_BOOTSTRAP_EXEC"});
  }
  return is_any_set({"OMPI_MCA_plm", "OMPI_MCA_plm_rsh_agent", "OMPI_MCA_orte_rsh_agent", "OMPI_MCA_plm_rsh_args",
                     "PRTE_MCA_plm", "PRTE_MCA_plm_ssh_agent", "PRTE_MCA_plm_ssh_args"});
}

std::vector<std::string> mpirun_command(const Mpirun& mpirun, std::span<const JobHost> hosts,
                                        const ControlNetwork& network, std::span<const std::string> rank_command,
                                        const std::filesystem::path& scratch) {
  return MpirunCommand(mpirun, hosts, network, scratch).words(rank_command);
}

}  // namespace rackgauge::mesh
