#pragma once

#include "cpu/sample/records.h"
#include "profile/symbols/object_file.h"

namespace rackgauge::profile {

// Finds the file behind a mapping, also in a container, and shares it among the processes that map it. A file is opened
// as soon as it is mapped, since it or its container may be gone by the first sample.
class ObjectCache {
 public:
  // `parent` lends its root to a process that has ended already. Null for memory that no file backs.
  std::shared_ptr<ObjectFile> open(const cpu::MapRecord& map, pid_t pid, pid_t parent);

 private:
  // A file that is built again often gets its old inode back, so the time of its last change tells them apart.
  struct Identity {
    std::string path;
    dev_t device = 0;
    ino_t inode = 0;
    Nanos modified = 0;

    auto operator<=>(const Identity&) const = default;
  };

  std::shared_ptr<ObjectFile> find_or_add(Identity identity, const std::filesystem::path& root,
                                          const std::function<Fd()>& open_file);

  std::map<Identity, std::shared_ptr<ObjectFile>> files_;
  size_t size_for_eviction_ = 0;
};

}  // namespace rackgauge::profile
