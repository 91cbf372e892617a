#include "runner/command.h"

#include "base/json/codec.h"
#include "result/catalog.h"

namespace rackgauge::cli {

void Files::reads(std::string name, std::string option) {
  // Standard input is not the standard output that the same name gives to a writer.
  if (name != "-") inputs_.push_back({std::move(name), std::move(option)});
}

const OutputFile& Files::writes(const std::string& option, const std::string& name, std::optional<FileKind> kind) {
  naming(option, [&] { outputs_.push_back({name, flag(option), std::move(kind), OutputFile(name, std::nullopt)}); });
  return outputs_.back().file;
}

void Files::check() const {
  for (const Output& output : outputs_) {
    const auto refuse_same = [&](const std::string& name, const std::string& option) {
      if (!output.file.is_same_as(name)) return;
      if (!option.empty())
        throw usage_error(fmt::format("{} and {} name the same file", output.option, option),
                          "give each output its own file");
      throw usage_error(fmt::format("'{}' is an input, and is never overwritten", terminal_text(name)),
                        "write to another file");
    };
    for (const Output& other : outputs_) {
      if (&other != &output) refuse_same(other.name, other.option);
    }
    for (const Input& input : inputs_) refuse_same(input.name, input.option);
  }
  // Kinds come last, since their remedy is to remove the file.
  for (const Output& output : outputs_) {
    if (output.kind) output.file.check_kind(*output.kind);
  }
}

bool Files::take_standard_output() const {
  return std::ranges::any_of(outputs_, [](const Output& output) { return output.file.is_standard_output(); });
}

void Job::add_json_view(std::string_view result_name, const void* result) {
  envelope().schema = schema_of(result_name);
  add_file_view({"--json", FileKind::json(result_name),
                 [=](const Sink& sink) { write_json(result_type(result_name), result, JsonLayout::kIndented, sink); }},
                "Write the whole result as JSON");
}

void Job::add_file_view(FileView view, const char* help) {
  options.group(fmt::format("Output ('-' is standard output; the text {})",
                            info.is_listing ? "is then left out" : "then goes to standard error"));
  // A command may have declared the option itself, with its own help.
  if (options.find(view.option) == nullptr) options.add_action(view.option, "FILE", help, [](std::string_view) {});
  file_views.push_back(std::move(view));
}

}  // namespace rackgauge::cli
