#include "view/timeline/readers.h"

namespace rackgauge::timeline {

Part part_of(const saved::File& file, const Json& document) {
  const Json& host = member(document, "host");
  return {file.name(), std::string(name_of(saved::kKinds, file.kind())), text_of(member(host, "name")),
          text_of(member(host, "boot_id"))};
}

std::string text_of(const Json& value) {
  if (value.is_null()) return {};
  return value.is_string() ? value.get<std::string>() : value.dump();
}

Input read_input(const std::string& path) {
  using saved::Kind;
  const auto file = std::make_shared<const saved::File>(path);
  file->require({Kind::kBench, Kind::kStat, Kind::kRecording, Kind::kCapture, Kind::kPytorchTrace},
                file->kind() == Kind::kRgpInfo
                    ? "name the capture itself"
                    : "name results of bench or stat, agent recordings, RGP captures or PyTorch traces");
  return file->read([&] {
    if (file->kind() == Kind::kBench) return read_bench(file);
    if (file->kind() == Kind::kStat) return read_stat(file);
    if (file->kind() == Kind::kRecording) return read_recording(file);
    return file->kind() == Kind::kCapture ? read_capture(file) : read_pytorch(file);
  });
}

}  // namespace rackgauge::timeline
