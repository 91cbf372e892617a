#include "check/node/reader.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/safe_text.h"
#include "base/units.h"
#include "inventory/sysfs.h"

namespace rackgauge::node {
namespace {

// Far above any attribute of sysfs, or /proc/meminfo.
constexpr size_t kLongestText = 256 * kKiB;
constexpr size_t kLongestQuote = 40;
constexpr const char* kDriverRemedy =
    "see dmesg for messages from the device's driver, and reset the device or reboot the node";

std::optional<std::string> trimmed(const std::optional<std::string>& text) {
  return text ? std::optional(std::string(trim(*text))) : std::nullopt;
}

}  // namespace

std::string Reader::matching_procfs(const SystemFiles& files) {
  const bool is_foreign = inventory::is_live_procfs(files.procfs) && !inventory::is_live_sysfs(files.sysfs);
  return is_foreign ? "/dev/null/" : files.procfs.string() + '/';
}

void Reader::purpose(std::vector<std::string> checks, std::vector<std::string> subjects) {
  checks_ = std::move(checks);
  subjects_ = std::move(subjects);
}

void Reader::publish_step(const std::string& name, Nanos timeout) const {
  if (watch_ == nullptr) return;
  watch_->since = 0;
  watch_->name[name.copy(watch_->name.data(), watch_->name.size() - 1)] = '\0';
  watch_->timeout = timeout;
  if (!name.empty()) renew_step();
}

void Reader::renew_step() const {
  if (watch_ != nullptr) watch_->since = monotonic_ns();
}

bool Reader::step(const std::string& name, Nanos timeout, const std::function<void()>& work, const char* remedy) {
  for (const FailedStep& failed : failed_) {
    if (failed.name.ends_with('/') ? !name.starts_with(failed.name) : name != failed.name) continue;
    cannot_read(failed.name, failed.reason, remedy == nullptr ? kDriverRemedy : remedy);
    return false;
  }
  const bool is_inner = watch_ != nullptr && watch_->since != 0;
  const std::string outer = is_inner ? watch_->name.data() : "";
  const Nanos outer_timeout = is_inner ? watch_->timeout.load() : 0;
  publish_step(name, timeout);
  try {
    work();
  } catch (const std::exception&) {
    publish_step(outer, outer_timeout);
    throw;
  }
  publish_step(outer, outer_timeout);
  return true;
}

std::optional<std::string> Reader::read_file(const std::string& path, size_t most, bool must_work) {
  std::string contents;
  int failure = 0;
  const bool ran = step(path, file_timeout(), [&] {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
    std::array<char, 4096> piece{};
    ssize_t got = file.valid() ? 1 : -1;
    while (got > 0 && contents.size() < most) {
      got = read(file.get(), piece.data(), std::min(piece.size(), most - contents.size()));
      contents.append(piece.data(), std::max<ssize_t>(got, 0));
    }
    failure = got < 0 ? errno : 0;
  });
  if (failure != 0 && must_work && !inventory::is_missing(failure)) cannot_read(path, failure);
  return ran && failure == 0 ? std::optional(std::move(contents)) : std::nullopt;
}

std::optional<std::string> Reader::bytes(const std::string& path, size_t most) { return read_file(path, most, true); }

std::optional<std::string> Reader::text(const std::string& path) { return trimmed(bytes(path, kLongestText)); }

std::optional<std::string> Reader::text_if_any(const std::string& path) {
  return trimmed(read_file(path, kLongestText, false));
}

std::optional<std::string> Reader::required_text(const std::string& path) {
  std::optional<std::string> contents = text(path);
  if (!contents && !exists(path)) cannot_read(path, "is missing", kDriverRemedy);
  if (contents != "") return contents;
  damaged(path, "");
  return std::nullopt;
}

std::optional<uint64_t> Reader::count(const std::string& path) {
  const std::optional<std::string> contents = text(path);
  if (!contents) return std::nullopt;
  const bool is_hex = contents->starts_with("0x");
  const auto number = parse_number<uint64_t>(std::string_view(*contents).substr(is_hex ? 2 : 0), is_hex ? 16 : 10);
  if (!number) damaged(path, *contents);
  return number;
}

bool Reader::exists(const std::string& path) {
  bool found = false;
  step(path, file_timeout(), [&] { found = access(path.c_str(), F_OK) == 0; });
  return found;
}

std::vector<std::string> Reader::names_in(const std::string& folder) {
  std::vector<std::string> names;
  const inventory::Sysfs lister(sys, [this](const std::string& path, int code) { cannot_read(path, code); });
  step(folder, file_timeout(), [&] { names = lister.names_in(folder); });
  return names;
}

std::filesystem::path Reader::link_target(const std::string& path) {
  std::error_code ignored;
  std::filesystem::path target;
  step(path, file_timeout(), [&] { target = std::filesystem::read_symlink(path, ignored); });
  return target;
}

std::filesystem::path Reader::real_path(const std::string& path) {
  std::error_code ignored;
  std::filesystem::path real;
  step(path, file_timeout(), [&] { real = std::filesystem::canonical(path, ignored); });
  return real;
}

void Reader::cannot_read(std::string what, std::string reason, std::string remedy) {
  if (std::ranges::any_of(unread_, [&](const Unread& known_one) { return known_one.what == what; })) return;
  unread_.push_back({std::move(what), std::move(reason), std::move(remedy), checks_, subjects_});
}

void Reader::cannot_read(const std::string& path, int errno_value) {
  const bool is_forbidden = errno_value == EACCES || errno_value == EPERM;
  cannot_read(path, "cannot be read: " + errno_text(errno_value), is_forbidden ? "run as root" : kDriverRemedy);
}

void Reader::damaged(const std::string& path, std::string_view contents) {
  cannot_read(path,
              contents.empty()
                  ? "is empty"
                  : fmt::format("is damaged: it holds '{}{}'", terminal_text(contents.substr(0, kLongestQuote)),
                                contents.size() > kLongestQuote ? "..." : ""),
              known.is_copy ? "copy the node's files again" : kDriverRemedy);
}

}  // namespace rackgauge::node
