#include "cli/cpu/shared.h"
#include "view/text/cpu/json.h"
#include "view/text/cpu/text.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kCpuExamples = R"(Examples:
  rackgauge cpu
  rackgauge cpu --cpuid AuthenticAMD-26-58-0 --json -)";

ExitStatus identify(const Arguments& arguments, const std::optional<OutputFile>& json) {
  const cpu::CatalogSources sources = sources_from(arguments);
  const cpu::Survey survey = cpu::Survey::take(sources.files, sources.id);
  return show(
      json, [&](Style style) { return to_text(survey, style); }, [&] { return to_json(survey); });
}

}  // namespace

OldCommand cpu_command() {
  return {"cpu",
          "Say which CPU this is, and which PMUs it has",
          {{"CPU", {cpuid_option()}}, json_options(), system_file_options()},
          kCpuExamples,
          [](const Arguments& arguments) { return with_json(arguments, "cpu", {}, identify); }};
}

}  // namespace rackgauge::cli
