#include "profile/symbols/object_cache.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/output_file.h"

namespace rackgauge::profile {
namespace {

// Files that no process maps any more are kept, since a build maps the same ones again and again, but only so many.
constexpr size_t kSpareFiles = 256;

// Every 64-bit process has the same vDSO as we do.
Fd copy_of_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number.
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return {};
  Fd file(memfd_create("vdso", MFD_CLOEXEC));
  write_all(file.get(),
            {reinterpret_cast<const char*>(header), header->e_shoff + size_t{header->e_shnum} * header->e_shentsize});
  return file;
}

bool is_generated_code(std::string_view path) {
  return !path.starts_with('/') || path.starts_with("//anon") || path.starts_with("/memfd:") ||
         path.starts_with("/dev/zero") || path.starts_with("/anon_hugepage") || path.starts_with("/SYSV");
}

}  // namespace

std::shared_ptr<ObjectFile> ObjectCache::find_or_add(Identity identity, const std::filesystem::path& root,
                                                     const std::function<Fd()>& open_file) {
  if (const auto found = files_.find(identity); found != files_.end()) return found->second;
  if (files_.size() >= size_for_eviction_) {
    std::erase_if(files_, [](const auto& entry) { return entry.second.use_count() == 1; });
    size_for_eviction_ = files_.size() + kSpareFiles;
  }
  auto file = std::make_shared<ObjectFile>(open_file(), identity.path, root);
  return files_[std::move(identity)] = file;
}

std::shared_ptr<ObjectFile> ObjectCache::open(const cpu::MapRecord& map, pid_t pid, pid_t parent) {
  if (map.path == "[vdso]") return find_or_add({"[vdso]"}, "/", copy_of_vdso);
  if (is_generated_code(map.path)) return nullptr;
  constexpr std::string_view kDeleted = " (deleted)";
  const std::string path(map.path.substr(0, map.path.size() - (map.path.ends_with(kDeleted) ? kDeleted.size() : 0)));
  const std::string root = fmt::format("/proc/{}/root", pid);
  // The last two also reach a file that has been deleted or replaced.
  for (const std::string& place :
       {root + path, path, fmt::format("/proc/{}/root{}", parent, path), fmt::format("/proc/{}/exe", pid),
        fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, map.start, map.start + map.length)}) {
    struct stat status {};
    // Another file at that path would give wrong names. overlayfs may put its layer's number in an inode's high bits.
    if (stat(place.c_str(), &status) != 0 || static_cast<uint32_t>(status.st_ino) != static_cast<uint32_t>(map.inode))
      continue;
    return find_or_add({path, status.st_dev, status.st_ino, status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec},
                       root, [&] { return open_regular_file(place); });
  }
  return find_or_add({path}, root, [] { return Fd(); });
}

}  // namespace rackgauge::profile
