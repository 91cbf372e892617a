// write-manual FOLDER, which the build runs. It writes FOLDER/man1/*.1, FOLDER/schemas/*.json and the completion
// script FOLDER/rackgauge.
#include "base/json/codec.h"
#include "cli/commands.h"
#include "compat/drop_in.h"
#include "manual.h"
#include "result/catalog.h"
#include "runner/runner.h"

namespace rackgauge::cli {
namespace {

ExitStatus write_manual(const std::filesystem::path& folder) {
  const auto file = [&](const std::string& name) {
    std::filesystem::create_directories((folder / name).parent_path());
    return OutputFile(folder / name, std::nullopt);
  };
  std::vector<Command> commands = all_commands();
  for (const std::string& name : compat::drop_in_names()) commands.push_back(compat::drop_in_command(name));
  file("man1/rackgauge.1").write(main_man_page(commands));
  for (const Command& command : commands) file("man1/" + man_page_name(command) + ".1").write(man_page(command));
  for (const ResultType& result : result_types()) {
    file(fmt::format("schemas/{}.json", result.name)).write_pieces([&](const Sink& sink) {
      write_json_schema(result.type(), schema_of(result.name), sink);
    });
  }
  file("rackgauge").write(bash_completion(commands));
  return kExitDone;
}

}  // namespace
}  // namespace rackgauge::cli

int main(int argc, char** argv) {
  return rackgauge::cli::run_main([&] {
    if (argc != 2) throw rackgauge::usage_error("no directory is given", "run write-manual DIR");
    return rackgauge::cli::write_manual(argv[1]);
  });
}
