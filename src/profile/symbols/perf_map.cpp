#include "profile/symbols/perf_map.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/units.h"
#include "cpu/parsing.h"
#include "profile/proc_files.h"
#include "profile/symbols/elf_file.h"

namespace rackgauge::profile {
namespace {

constexpr size_t kMostPlaceholders = 100'000;
constexpr off_t kLargestPerfMap = kGiB;

std::optional<uint64_t> take_hexadecimal(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  line = trim(line.substr(word.size()));
  return cpu::whole_number(word, 16);
}

}  // namespace

size_t parse_perf_map(std::string_view text, RangeMap<std::string>& names) {
  const size_t whole_lines = text.rfind('\n') + 1;
  for (std::string_view line : split(text.substr(0, whole_lines), '\n')) {
    const std::optional<uint64_t> start = take_hexadecimal(line);
    const std::optional<uint64_t> size = take_hexadecimal(line);
    if (start && size && !line.empty()) names.insert(*start, *size, std::string(line));
  }
  return whole_lines;
}

PerfMap::PerfMap(pid_t pid, Nanos born_unix) : pid_(pid), born_unix_(born_unix) {
  const std::optional<TaskStatus> status = read_task_status(pid);
  path_ = fmt::format("/tmp/perf-{}.map", status ? status->innermost_pid : pid);
  owner_ = status ? status->user : geteuid();
}

void PerfMap::open() {
  for (const std::string& place :
       {fmt::format("/proc/{}/root{}", pid_, path_), fmt::format("/tmp/perf-{}.map", pid_)}) {
    Fd file = open_regular_file(place, O_NOFOLLOW);
    struct stat status {};
    // Anyone may write to /tmp, so another user's file proves nothing.
    if (fstat(file.get(), &status) != 0 || (status.st_uid != owner_ && status.st_uid != 0)) continue;
    if ((status.st_mtim.tv_sec + 2) * kSecond < born_unix_) continue;
    file_ = std::move(file);
    return;
  }
}

void PerfMap::read_new_lines(bool is_complete) {
  if (!file_.valid()) open();
  struct stat status {};
  if (fstat(file_.get(), &status) != 0 || status.st_size == parsed_bytes_ || status.st_size > kLargestPerfMap) return;
  if (status.st_size < parsed_bytes_) parsed_bytes_ = 0;
  std::string text(status.st_size - parsed_bytes_, '\0');
  text.resize(std::max<ssize_t>(pread(file_.get(), text.data(), text.size(), parsed_bytes_), 0));
  if (is_complete) text += '\n';
  parsed_bytes_ += static_cast<off_t>(parse_perf_map(text, names_));
}

std::optional<uint32_t> PerfMap::look_up(uint64_t address, StackTable& table) const {
  const std::string* name = names_.find(address);
  if (name == nullptr) return std::nullopt;
  return table.function(table.object({.path = "[perf map]"}), *name, FrameKind::kUser);
}

uint32_t PerfMap::function(uint64_t address, StackTable& table) {
  // Even a known address may have been given to other code since.
  if (file_.valid() || !placeholders_.contains(address)) read_new_lines(false);
  if (const std::optional<uint32_t> function = look_up(address, table)) return *function;
  if (const auto found = placeholders_.find(address); found != placeholders_.end()) return found->second;
  const uint32_t nameless = table.function(
      table.object({.path = "[generated code]", .problem = "no /tmp/perf-PID.map names it"}), "", FrameKind::kUser);
  if (placeholders_.size() == kMostPlaceholders) return nameless;
  return placeholders_[address] = table.placeholder(nameless);
}

void PerfMap::finish(StackTable& table) {
  if (placeholders_.empty()) return;
  // The file may have been replaced, or written anew from its start.
  open();
  parsed_bytes_ = 0;
  read_new_lines(true);
  for (const auto& [address, placeholder] : placeholders_) {
    if (const std::optional<uint32_t> function = look_up(address, table)) table.resolve(placeholder, *function);
  }
}

}  // namespace rackgauge::profile
