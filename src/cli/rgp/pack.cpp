#include <charconv>

#include "base/safe_text.h"
#include "base/units.h"
#include "cli/common_options.h"
#include "cli/rgp/common.h"
#include "rackgauge/rgp.h"
#include "view/text/rgp/json.h"
#include "view/text/rgp/table.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kPackExamples = R"(Examples:
  rackgauge rgp pack d0_se*.bin --code-object kernel.hsaco -o frame.rgp
  rackgauge rgp pack se0.att se1.att --code-object kernel.co@0x7f0000200000 --shader-clock 2100MHz -o frame.rgp

A stream's shader engine is the number after "se" or "shader_engine_" in its name, or else its place in the list.
If the first file is a capture, the others are added to a copy of it.
Without a flag, the shader clock is recovered from the streams; failing that, and for the memory clock, it is the
highest level of this machine's AMD GPU; failing that, 1 GHz with a warning.)";

constexpr uint64_t kHighestCard = 1023;
constexpr uint64_t kLongWork = 128 * kMiB;

struct CodeFile {
  std::string name;
  uint64_t address = 0;
};

CodeFile parse_code_file(const std::string& text) {
  constexpr std::string_view kSeparator = "@0x";
  const size_t at = text.rfind(kSeparator);
  if (at == std::string::npos) return {text};
  CodeFile file{text.substr(0, at)};
  const auto [end, error] = std::from_chars(&text[at + kSeparator.size()], text.data() + text.size(), file.address, 16);
  if (error != std::errc() || *end != '\0') {
    throw usage_error(fmt::format("'{}' does not end in an address", text), "write it like kernel.co@0x7f0000200000");
  }
  return file;
}

std::optional<unsigned> engine_in_name(const std::string& path) {
  const std::string name = to_lower(std::filesystem::path(path).filename().native());
  for (const std::string_view prefix : {"shader_engine_", "se_", "se"}) {
    for (size_t at = name.find(prefix); at != std::string::npos; at = name.find(prefix, at + 1)) {
      unsigned number = 0;
      const bool starts_word = at == 0 || std::isalpha(static_cast<unsigned char>(name[at - 1])) == 0;
      if (starts_word &&
          std::from_chars(&name[at + prefix.size()], name.data() + name.size(), number).ec == std::errc()) {
        return number;
      }
    }
  }
  return std::nullopt;
}

// An error from `use` gets the file's name in front.
template <typename Use>
void with_file(const std::string& name, Use use) {
  stop_if_interrupted();
  const InputFile file(name);
  try {
    use(file.bytes());
  } catch (const Error& error) {
    file.check_whole();
    throw Error(fmt::format("{}: {}", name, error.what()), error.hint(), error.kind());
  }
  file.check_whole();
}

rgp::Writer gather(const std::vector<std::string>& streams, const std::vector<CodeFile>& code, Session& session) {
  rgp::Writer writer;
  size_t place = 0;
  uint64_t total_bytes = 0;
  for (const std::string& name : streams) {
    with_file(name, [&](rgp::Bytes bytes) {
      total_bytes += bytes.size();
      if (total_bytes > kLongWork) session.warn(fmt::format("reading {}\n", terminal_text(name)));
      const rgp::Container container = rgp::container_of(bytes);
      if (&name == streams.data() && (container == rgp::Container::kChunked || container == rgp::Container::kRdf)) {
        const rgp::Reader capture(name);
        writer = rgp::Writer(capture);
        place = capture.streams().size();
      } else if (bytes.starts_with("\177ELF")) {
        writer.add_code_object(rgp::span_of(bytes));
      } else {
        const unsigned in_header = rgp::read_stream_header(bytes).value_or(rgp::StreamHeader()).shader_engine;
        const size_t in_list = place++;
        writer.add_stream(engine_in_name(name).value_or(in_header != 0 ? in_header : in_list), rgp::span_of(bytes));
      }
    });
  }
  for (const CodeFile& file : code) {
    with_file(file.name, [&](rgp::Bytes bytes) { writer.add_code_object(rgp::span_of(bytes), file.address); });
  }
  if (total_bytes > kLongWork)
    session.warn(fmt::format("settling the clocks, and writing {} MiB\n", total_bytes / kMiB));
  return writer;
}

ExitStatus execute_pack(const Arguments& arguments) {
  const std::vector<std::string> streams = files_from(arguments, "STREAM");
  const std::vector<CodeFile> code = arguments.all("--code-object", parse_code_file);
  std::vector<std::string> inputs = streams;
  for (const CodeFile& file : code) inputs.push_back(file.name);
  Session session(arguments, inputs, FileKind::capture());

  const std::filesystem::path sysfs = system_files_from(arguments).sysfs;
  const std::optional<uint64_t> card =
      arguments.get("--card", [](std::string_view text) { return parse_count_within(text, 0, kHighestCard); });
  const rgp::ClockHints shader{clock_from(arguments, "--shader-clock"),
                               amdgpu_clock_hz(sysfs, card, rgp::ClockKind::kShader)};
  const rgp::ClockHints memory{clock_from(arguments, "--memory-clock"),
                               amdgpu_clock_hz(sysfs, card, rgp::ClockKind::kMemory)};
  return session.run("rackgauge.rgp-pack/1", [&](JsonWriter& json) {
    const std::string name = *arguments.text("--output");
    const rgp::Writer writer = gather(streams, code, session);
    const rgp::ClockChoices written = writer.write(name, shader, memory);
    const std::optional clocks = written.shader.hz == 0 ? std::nullopt : std::optional(written);
    session.print(fmt::format("wrote {} from {}\n", terminal_text(name), counted(inputs.size(), "file")));
    if (clocks) {
      session.print(
          fmt::format("shader clock: {}\nmemory clock: {}\n", describe(clocks->shader), describe(clocks->memory)));
    }
    session.warn_of_guesses(clocks);
    add_clock_choices(json, clocks);
    return kExitDone;
  });
}

}  // namespace

OldCommand rgp_pack_command() {
  const OptionGroup options = {
      "Options",
      {{"STREAM", "", "Bare SQTT streams", true},
       output_option("The capture to write"),
       {"--code-object", "ELF[@0xADDRESS]", "Code to name dispatches by, and where it was loaded; may repeat", true},
       json_option()}};
  OptionGroup clocks = written_clock_options();
  clocks.options.push_back({"--card", "N", "The GPU in /sys/class/drm to take clocks from (the first that has any)"});
  return {"rgp pack",
          "Make a GPU capture of bare streams",
          {options, clocks, system_file_options()},
          kPackExamples,
          execute_pack};
}

}  // namespace rackgauge::cli
