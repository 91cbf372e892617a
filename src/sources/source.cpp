#include "sources/source.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include "base/safe_text.h"
#include "base/units.h"

namespace rackgauge::sources {
namespace {

constexpr size_t kFirstBuffer = 4 * kKiB;
constexpr Nanos kOldestListing = 4 * kSecond;
constexpr size_t kLargestFile = 64 * kMiB;

// Half of the descriptors are left for sockets and counters.
bool can_spare(const Fd& fd) {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && static_cast<rlim_t>(fd.get()) < limit.rlim_cur / 2;
}

// Whether a read failed because the device has no such figure now, as with the speed of a link that is down. Its file
// stays good.
bool is_declined(int code, bool must_work) { return !must_work && code == EINVAL; }

// How drivers say that they have no such figure, as in "N/A (no PMA)".
bool says_unknown(std::string_view text) {
  const std::string word = to_lower(take_word(text));
  return word.empty() || word == "n/a" || word == "unknown" || word == "<unknown>" || word == "<unsupported>";
}

}  // namespace

void LiveLayouts::set(std::string_view source, std::shared_ptr<const SeriesLayout> layout) {
  const std::scoped_lock lock(mutex_);
  layouts_[source] = std::move(layout);
}

std::string_view LiveLayouts::find_owner(std::string_view name, std::string_view asker) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [source, layout] : layouts_) {
    if (source != asker && !layout->find_group(name).empty()) return source;
  }
  return {};
}

std::optional<std::string_view> ScrapeContext::read_whole(const OpenFile& file, bool from_start) {
  for (size_t size = 0;;) {
    if (size == buffer_.size()) buffer_.resize(std::max(kFirstBuffer, 2 * size));
    const size_t room = buffer_.size() - size;
    const ssize_t got = from_start ? pread(file.fd.get(), &buffer_[size], room, static_cast<off_t>(size))
                                   : ::read(file.fd.get(), &buffer_[size], room);
    if (got < 0) return std::nullopt;
    size += got;
    if (got == 0 || (file.ends_when_short && std::cmp_less(got, room))) return trim({buffer_.data(), size});
    errno = EFBIG;
    if (size >= kLargestFile) return std::nullopt;
  }
}

// The kernel's files stay open, which saves most of the cost: they are made afresh for each read, and fail once
// their device has gone. Any other file may have been replaced.
std::string_view ScrapeContext::read(const std::string& path, bool must_work, bool keeps_open) {
  std::optional<std::string_view> text;
  if (const auto known = open_.find(path); known != open_.end()) {
    known->second.used = true;
    text = read_whole(known->second, true);
    if (text) return *text;
    if (is_declined(errno, must_work)) return {};
    open_.erase(known);
  }
  OpenFile file{Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC))};
  struct statfs system {};
  if (file.fd.valid() && fstatfs(file.fd.get(), &system) == 0) {
    file.ends_when_short = system.f_type != PROC_SUPER_MAGIC;
    text = read_whole(file, false);
  }
  if (!text && !(file.fd.valid() && is_declined(errno, must_work))) {
    if (must_work && !inventory::is_missing(errno)) note_errno(path, errno);
    return {};
  }
  const bool is_kernels = system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
                          system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC;
  if (keeps_open && is_kernels && can_spare(file.fd)) open_.emplace(path, std::move(file));
  return text.value_or("");
}

const std::vector<std::string>& ScrapeContext::recent_names_in(const std::string& folder, bool only_folders) {
  const auto [found, is_new] = listings_.try_emplace(folder);
  if (is_new || monotonic_ns() - found->second.made_at >= kOldestListing)
    found->second = {monotonic_ns(), devices().names_in(folder, only_folders)};
  return found->second.names;
}

std::optional<double> ScrapeContext::checked_number(std::string_view text) {
  const std::optional<double> number = to_number(text);
  if (!number && !says_unknown(text))
    note(SourceState::kFailed, fmt::format("{} holds '{}', not a number", path_, text.substr(0, 40)));
  return number;
}

void ScrapeContext::add_as_is(const MetricFamily& family, std::span<const Label> labels, double value) {
  SeriesLayout::pack(family, labels, signature_);
  values_.push_back(value);
}

void ScrapeContext::note(SourceState state, std::string reason) {
  if (state == SourceState::kFailed) ++errors_;
  if (state <= trouble_) return;
  trouble_ = state;
  reason_ = std::move(reason);
}

void ScrapeContext::note_errno(std::string_view what, int code) {
  note(code == EACCES || code == EPERM ? SourceState::kForbidden : SourceState::kFailed,
       fmt::format("cannot read {}: {}", what, errno_text(code)));
}

Sample ScrapeContext::finish() {
  if (!layout_ || layout_->signature() != signature_) layout_ = std::make_shared<const SeriesLayout>(signature_);
  Sample sample{.state = values_.empty() ? std::max(trouble_, SourceState::kAbsent) : SourceState::kOk,
                .reason = terminal_text(reason_),
                .costs = {.errors = errors_},
                .layout = layout_,
                .values = layout_->arrange(values_)};
  std::erase_if(open_, [](auto& file) { return !file.second.used; });
  for (auto& file : open_) file.second.used = false;
  std::erase_if(listings_, [&](const auto& listing) {
    return !is_live_ || monotonic_ns() - listing.second.made_at >= kOldestListing;
  });
  signature_.clear();
  values_.clear();
  reason_.clear();
  trouble_ = SourceState::kOk;
  return sample;
}

}  // namespace rackgauge::sources
