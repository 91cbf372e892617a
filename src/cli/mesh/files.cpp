#include "cli/mesh/files.h"

#include "result/mesh/journal.h"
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

}  // namespace

void add_mesh_file_options(Options& options, mesh::MeshPlan& plan) {
  options.group("Journal");
  options.add("--journal", plan.journal, parsers::text("FILE"), "Append each round as it ends")
      .with_default("the JSON's name + .journal, kept only if the run fails");
}

std::vector<Output<MeshResult>> mesh_outputs() {
  return {{"--csv", "A row for each measurement", FileKind::csv(MeshResult::kName), write_csv}};
}

void open_mesh_files(mesh::MeshPlan& plan, const Options& options, Files& files) {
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
  for (const char* output : {"--json", "--csv"}) options[output].typed.clear();
}

}  // namespace rackgauge::cli
