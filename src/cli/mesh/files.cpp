#include "cli/mesh/files.h"

#include "base/host_list.h"
#include "base/input_file.h"
#include "mesh/resume.h"
#include "result/saved_file.h"
#include "view/csv/csv.h"

namespace rackgauge::cli {
namespace {

// False for standard output, pipes, devices, and what cannot be written. A pipe is not opened, which would end its
// reader.
bool is_regular_output(const std::string& name) try {
  std::error_code ignored;
  if (std::filesystem::is_other(name, ignored)) return false;
  const OutputFile output(name, std::nullopt);
  return !output.is_standard_output() && output.is_same_as(name);
} catch (const Error&) {
  return false;
}

// Slurm knows a node by its short name, unless the site has set another.
void write_drain_list(const MeshResult& result, const Sink& sink) {
  std::vector<std::string> hosts;
  for (const std::string& host : result.drain) {
    // Only what a shell and scontrol take as one name.
    const bool is_plain = std::ranges::all_of(host, is_letter_of_a_host_name) && !host.starts_with('-');
    if (is_plain) hosts.emplace_back(short_host_name(host));
  }
  if (!hosts.empty()) sink(host_ranges(hosts, RangeStyle::kSlurm) + '\n');
}

void read_topology(mesh::MeshPlan& plan) {
  constexpr uint64_t kLargestTopology = 64 * kMiB;
  try {
    plan.switches = mesh::parse_switch_map(read_text_file(plan.topology_file, kLargestTopology));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    throw usage_error(fmt::format("--topology '{}'{} {}", terminal_text(plan.topology_file),
                                  error.kind() == ErrorKind::kUsage ? ":" : "", error.what()),
                      error.hint().empty() ? "name a topology.conf or a CSV file on rank 0's host" : error.hint());
  }
}

void read_resumed(mesh::MeshPlan& plan) {
  const SavedFile file(plan.resumed_file);
  file.require({mesh::JournalStart::kName}, "name the scan's journal, such as mesh.json.journal");
  plan.resumed = std::make_shared<mesh::SavedScan>(mesh::read_journal(file));
  mesh::check_resumable(*plan.resumed, plan.measuring_flags);
  plan.surviving_hosts = mesh::surviving_hosts(*plan.resumed);
}

}  // namespace

void add_mesh_file_options(Options& options, mesh::MeshPlan& plan) {
  options.group("What the rack should be");
  options
      .add("--topology", plan.topology_file, parsers::text("FILE"),
           "Slurm's topology.conf, or a CSV of host and switch")
      .input();
  options.mark_common({"--topology"});
  options.group("Journal");
  options
      .add("--journal", plan.journal, parsers::text("FILE"), "Append each round to this file as it ends, for --resume")
      .with_default("the JSON's name + .journal, kept only if the run fails");
  options
      .add("--resume", plan.resumed_file, parsers::text("JOURNAL"),
           "Finish the scan in this journal, with the same flags, on the hosts that are left")
      .input();
}

std::vector<Output<MeshResult>> mesh_outputs() {
  return {{"--csv", "Write a CSV row for each measurement", FileKind::csv(MeshResult::kName), write_csv},
          {"--drain", "Write the hosts to take out of service, for scontrol's NodeName=; empty if there are none",
           FileKind::host_list(), write_drain_list}};
}

void open_mesh_files(mesh::MeshPlan& plan, const Options& options, Files& files) {
  if (options.given("--topology")) read_topology(plan);
  if (options.given("--resume")) naming_usage("--resume", [&] { read_resumed(plan); });
  plan.keeps_journal = options.given("--journal");
  if (plan.keeps_journal) {
    files.writes("--journal", plan.journal, FileKind::json(mesh::JournalStart::kName));
    if (!is_regular_output(plan.journal))
      throw usage_error("--journal must be a file", "name one, such as mesh.journal");
  } else if (options.given("--json") && is_regular_output(options["--json"].typed.front())) {
    plan.journal = options["--json"].typed.front() + ".journal";
    files.reads(plan.journal, "--journal");  // So that no output takes its name.
  }
}

void forget_mesh_files(mesh::MeshPlan& plan, Options& options) {
  plan.journal.clear();
  for (const char* output : {"--json", "--csv", "--drain", "--topology", "--resume"}) options[output].typed.clear();
}

}  // namespace rackgauge::cli
