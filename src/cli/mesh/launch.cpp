#include "cli/mesh/launch.h"

#include <algorithm>

#include "base/units.h"
#include "cli/mesh/files.h"
#include "mesh/launch/host_file.h"
#include "mesh/launch/job_hosts.h"
#include "mesh/launch/launch.h"

namespace rackgauge::cli {
namespace {

// The ranks get --hosts only so that the result has the whole command, and so that rank 0 guards the host file.
constexpr size_t kLongestListForRanks = 4 * kKiB;

// A launcher takes a lone ':' for the start of another program, and some options wherever they stand. A value that
// looks like either is therefore joined to its option.
std::vector<std::string> arguments_for_ranks(std::span<const std::string> typed, std::string_view hosts) {
  std::vector<std::string> words;
  for (const std::string& word : typed) {
    const bool follows_option =
        !words.empty() && words.back().starts_with("--") && words.back().find('=') == std::string::npos;
    const bool is_launchers = word == ":" || word == "--mca" || (word.size() > 1 && word[0] == '-' && word[1] != '-');
    if (hosts.size() > kLongestListForRanks && word.ends_with(hosts)) {
      if (word == hosts) words.pop_back();
    } else if (follows_option && is_launchers) {
      words.back() += '=' + word;
    } else {
      words.push_back(word);
    }
  }
  return words;
}

bool names_any_file(const Options& options) {
  return std::ranges::any_of(options.all(), [](const Option& option) {
    return (option.is_input || option.placeholder == "FILE") && !option.typed.empty() && option.typed.front() != "-";
  });
}

}  // namespace

void add_launch_options(Options& options, mesh::LaunchPlan& plan) {
  options.group("Launch");
  options.add("--hosts", plan.typed_hosts, parsers::text("LIST|@FILE"),
              "Run mpirun, with one rank on each of these hosts: gpu[001-128], or a host file");
  options.mark_common({"--hosts"});
}

void complete_launch(mesh::MeshPlan& plan, Options& options, Files& files) {
  mesh::LaunchPlan& launch = plan.launch;
  launch.names_files = names_any_file(options);
  if (!options.given("--hosts")) {
    open_mesh_files(plan, options, files);
    if (!plan.surviving_hosts.empty())
      launch.hosts = mesh::find_job_hosts(plan.surviving_hosts, mesh::Repeats::kAreRanks);
    return;
  }
  naming_usage("--hosts", [&] {
    launch.hosts = mesh::find_job_hosts(mesh::read_hosts(launch.typed_hosts), mesh::Repeats::kOnlyOfOneHost);
  });
  if (launch.hosts.front().is_this_host) return open_mesh_files(plan, options, files);
  // The files are another host's. Standard output is still ours, and gets the JSON of a launch that fails.
  const bool prints_json = options["--json"].typed == std::vector<std::string>{"-"};
  forget_mesh_files(plan, options);
  if (prints_json) options["--json"].typed = {"-"};
}

void launch_and_exit(const mesh::MeshPlan& plan, std::span<const std::string> command, Runner& runner) {
  Console output(STDOUT_FILENO);
  Console errors(STDERR_FILENO);
  const auto printer = [](Console& console) { return [&console](std::string_view text) { console.print(text); }; };
  int status = kExitFailed;
  try {
    status = mesh::launch_job(plan.launch, arguments_for_ranks(command.subspan(1), plan.launch.typed_hosts),
                              plan.startup_timeout, {printer(output), printer(errors)}, runner);
  } catch (const mesh::LostJobError& error) {
    errors.print_error(error);
  }
  try {
    output.check_written();
  } catch (const Error& error) {
    errors.print_error(error);
    status = kExitFailed;
  }
  std::_Exit(status);
}

}  // namespace rackgauge::cli
