#include "capture/code_object_files.h"

#include "base/safe_text.h"
#include "base/text.h"
#include "rgp/symbols.h"

namespace rackgauge::capture {
namespace {

// rocprofv3 names its files like "1234_gfx942_code_object_id_5.out". 0 if the name has no id.
uint64_t rocm_id_in_name(const std::string& path) {
  constexpr std::string_view kLabel = "code_object_id_";
  const std::string stem = std::filesystem::path(path).stem();
  const size_t at = stem.rfind(kLabel);
  return at == std::string::npos ? 0 : parse_number<uint64_t>(stem.substr(at + kLabel.size())).value_or(0);
}

}  // namespace

ContentsWithCode::ContentsWithCode(rgp::Contents contents, std::span<const CodeObjectFile> files)
    : contents_(std::move(contents)) {
  for (const auto& [name, load_address] : files) {
    const rgp::Bytes elf = files_.emplace_back(name).bytes();
    try {
      add_code_object(contents_, elf, load_address, rocm_id_in_name(name));
    } catch (const Error& error) {
      throw Error(terminal_text(fmt::format("{}: {}", name, error.what())), error.hint());
    }
  }
}

void ContentsWithCode::check_whole() const {
  for (const InputFile& file : files_) file.check_whole();
}

}  // namespace rackgauge::capture
