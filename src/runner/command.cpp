#include "runner/command.h"

#include "base/json/codec.h"
#include "result/catalog.h"

namespace rackgauge::cli {

void Job::add_json_view(std::string_view result_name, const void* result) {
  envelope().schema = schema_of(result_name);
  add_file_view({"--json", FileKind::json(result_name),
                 [=](const Sink& sink) { write_json(result_type(result_name), result, JsonLayout::kIndented, sink); }},
                "The whole result");
}

void Job::add_file_view(FileView view, const char* help) {
  options.group(fmt::format("Output ('-' is standard output; the text {})",
                            info.is_listing ? "is then left out" : "then goes to standard error"));
  // A command may have declared the option itself, with its own help.
  if (options.find(view.option) == nullptr) options.add_action(view.option, "FILE", help, [](std::string_view) {});
  file_views.push_back(std::move(view));
}

}  // namespace rackgauge::cli
