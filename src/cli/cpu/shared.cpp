#include "cli/cpu/shared.h"

#include "base/text.h"
#include "view/text/cpu/json.h"

namespace rackgauge::cli {
namespace {

constexpr size_t kMostProblemsShown = 50;

bool is_table_file(const std::string& file, const std::string& folder) {
  std::error_code ignored;
  const std::filesystem::path relative = std::filesystem::relative(file, folder, ignored);
  return std::filesystem::is_regular_file(file, ignored) && !relative.empty() && *relative.begin() != ".." &&
         (relative.has_parent_path() || relative == "mapfile.csv");
}

}  // namespace

OldOption cpuid_option() {
  return {"--cpuid", "ID", "Take the CPU to be this: AuthenticAMD-26-2-1, or an Arm MIDR such as 0x410fd4f0"};
}

OldOption tables_option() {
  return {"--tables", "DIR", "Add perf's events and metrics, from a copy of Linux's tools/perf/pmu-events/arch"};
}

OptionGroup json_options() { return {"Output", {{"--json", "FILE", "The result; '-' is standard output"}}}; }

cpu::CatalogSources sources_from(const Arguments& arguments) {
  return {system_files_from(arguments), arguments.get("--cpuid", cpu::CpuId::parse),
          arguments.get("--tables", parse_folder)};
}

std::vector<std::string> names_from(const Arguments& arguments, const std::string& flag) {
  std::vector<std::string> names;
  for (const std::string& list : arguments.all(flag, std::identity())) {
    for (const std::string_view name : split(list, ',')) names.emplace_back(name);
  }
  return names;
}

void warn_about_tables(const cpu::Catalog& catalog, const Arguments& arguments,
                       std::span<const cpu::Problem> problems) {
  Console console(STDERR_FILENO);
  for (const cpu::Problem& problem : problems.first(std::min(problems.size(), kMostProblemsShown))) {
    console.print(fmt::format("{} {}\n", console.style().bad("error:"), problem.to_error().what()));
  }
  if (problems.size() > kMostProblemsShown)
    console.print(fmt::format("and {} more\n", problems.size() - kMostProblemsShown));
  if (arguments.has("--tables") && catalog.loaded().source.empty()) {
    const std::string_view ours = catalog.model().perf_table;
    console.print(fmt::format(
        "{} --tables has no table for {}{}, and another CPU's would give wrong counts; take them from a newer Linux\n",
        console.style().caution("warning:"), catalog.id().to_string(), ours.empty() ? "" : fmt::format(" ({})", ours)));
  }
}

void looking_up(const cpu::Catalog& catalog, const Arguments& arguments, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    warn_about_tables(catalog, arguments, catalog.loaded().problems);
    throw Error(error.what(), error.hint(), catalog.loaded().problems.empty() ? error.kind() : ErrorKind::kFailed);
  }
}

void conclude(Listing& listing, const Arguments& arguments) {
  const std::vector<cpu::Problem>& of_files = listing.catalog->loaded().problems;
  listing.problems.insert(listing.problems.begin(), of_files.begin(), of_files.end());
  warn_about_tables(*listing.catalog, arguments, listing.problems);
  if (listing.everything && !listing.problems.empty()) {
    listing.failure = Error("the tables have " + counted(listing.problems.size(), "fault"),
                            listing.problems.front().to_error().hint());
  }
}

ExitStatus show(const std::optional<OutputFile>& json, const std::function<std::string(Style)>& text,
                const std::function<std::string()>& document, const std::optional<Error>& failure) {
  Console console(STDOUT_FILENO);
  if (!json || !json->is_standard_output()) console.print(text(console.style()));
  if (json) json->write(document());
  if (failure) Console(STDERR_FILENO).print_error(*failure);
  try {
    console.check_written();
  } catch (const Error& error) {
    // Thrown further, it would replace the document.
    Console(STDERR_FILENO).print_error(error);
    return kExitFailed;
  }
  return failure ? kExitFailed : kExitDone;
}

ExitStatus with_json(const Arguments& arguments, std::string_view command, std::initializer_list<const char*> lists,
                     ExitStatus (*work)(const Arguments&, const std::optional<OutputFile>&)) {
  if (arguments.has("--json") && arguments.has("--tables") &&
      is_table_file(*arguments.text("--json"), *arguments.text("--tables"))) {
    throw usage_error("--json would replace a file of --tables", "write it somewhere else");
  }
  const std::optional<OutputFile> json = output_from(arguments, "--json", FileKind::json(command));
  try {
    return work(arguments, json);
  } catch (const Error& error) {
    if (json && error.kind() != ErrorKind::kUsage) json->write(failure_json(command, lists, error));
    throw;
  }
}

}  // namespace rackgauge::cli
