#include "agent/outputs/recording_rotation.h"

#include <sys/stat.h>

#include "base/input_file.h"
#include "base/json/codec.h"
#include "base/recording_format.h"
#include "base/safe_text.h"
#include "base/units.h"
#include "result/unpacker.h"

namespace rackgauge::agent {
namespace {

std::string head_of_recording(std::string_view bytes) {
  if (!bytes.starts_with(kZstdMagic)) return std::string(bytes.substr(0, kLineHeadBytes));
  std::string head;
  Unpacker unpacker(bytes);
  while (head.size() < kLineHeadBytes) {
    const std::string_view piece = unpacker.next();
    if (piece.empty()) break;
    head += piece.substr(0, kLineHeadBytes);
  }
  return head;
}

// "run.7.jsonl.zst" is "run.7" and ".jsonl.zst".
std::pair<std::string, std::string> stem_and_ending(const std::filesystem::path& file) {
  const std::filesystem::path plain = is_named_as_zstd(file) ? file.stem() : file.filename();
  const std::string stem = plain.stem();
  return {stem, file.filename().native().substr(stem.size())};
}

}  // namespace

std::optional<Nanos> first_sample_time(const std::filesystem::path& file, std::optional<std::string_view> host) {
  try {
    const std::string head = head_of_recording(InputFile(file).bytes());
    if (host && head.find(R"("host": {"name": )" + to_json(std::string(*host))) >= head.find('\n')) return std::nullopt;
    return time_of_line(head);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::filesystem::path piece_name(const std::filesystem::path& file, Nanos first_sample, std::string_view note) {
  std::string time = format_utc(first_sample, true);
  std::erase_if(time, [](char letter) { return letter == '-' || letter == ':'; });
  const auto [stem, ending] = stem_and_ending(file);
  return file.parent_path() / fmt::format("{}-{}{}{}", stem, time, note, ending);
}

std::filesystem::path move_to_piece(const std::filesystem::path& file, Nanos first_sample, std::string_view note) {
  std::filesystem::path piece = piece_name(file, first_sample, note);
  // NFS cannot rename without replacing. The caller's lock keeps other agents from taking the name meanwhile.
  struct stat taken {};
  for (int number = 2; lstat(piece.c_str(), &taken) == 0; ++number)
    piece = piece_name(file, first_sample, fmt::format("{}-{}", note, number));
  if (errno != ENOENT || rename(file.c_str(), piece.c_str()) != 0)
    throw errno_error(fmt::format("cannot rename '{}'", terminal_text(file.native())), "make its directory writable");
  return piece;
}

std::vector<std::filesystem::path> own_pieces(const std::filesystem::path& file, std::string_view host, uid_t owner) {
  const std::string prefix = stem_and_ending(file).first + '-';
  const size_t name_length = piece_name(file, 0).native().size();
  std::vector<std::filesystem::path> pieces;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(file.parent_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    const std::filesystem::path& path = entry->path();
    struct stat status {};
    if (path.native().size() != name_length || !path.filename().native().starts_with(prefix)) continue;
    if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != owner) continue;
    const std::optional<Nanos> time = first_sample_time(path, host);
    if (time && piece_name(file, *time) == path) pieces.push_back(path);
  }
  std::ranges::sort(pieces);
  return pieces;
}

}  // namespace rackgauge::agent
