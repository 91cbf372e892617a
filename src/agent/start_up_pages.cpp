#include "agent/start_up_pages.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <span>

namespace rackgauge::agent {
namespace {

using ProgramHeader = ElfW(Phdr);

// Whether the loader wrote into its code, which would be lost.
bool has_text_relocations(const dl_phdr_info& object) {
  for (const ProgramHeader& header : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (header.p_type != PT_DYNAMIC) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    for (const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(object.dlpi_addr + header.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_TEXTREL || (entry->d_tag == DT_FLAGS && (entry->d_un.d_val & DF_TEXTREL) != 0))
        return true;
    }
  }
  return false;
}

// The loader lists its objects in the order in which they came.
int release_read_only_segments(dl_phdr_info* object, size_t /*size*/, void* objects_left) {
  if ((*static_cast<size_t*>(objects_left))-- == 0) return 1;
  if (has_text_relocations(*object)) return 0;
  const auto page = static_cast<uintptr_t>(getpagesize());
  for (const ProgramHeader& header : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (header.p_type != PT_LOAD || (header.p_flags & PF_W) != 0) continue;
    // Only whole pages, since the next segment may be writable.
    const uintptr_t first = (object->dlpi_addr + header.p_vaddr + page - 1) / page * page;
    const uintptr_t end = (object->dlpi_addr + header.p_vaddr + header.p_filesz) / page * page;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the same.
    if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
  }
  return 0;
}

}  // namespace

StartUpPages::StartUpPages() {
  dl_iterate_phdr([](dl_phdr_info*, size_t, void* count) { return ++*static_cast<size_t*>(count), 0; }, &objects_);
}

void StartUpPages::release() const {
  malloc_trim(0);
  size_t objects_left = objects_;
  dl_iterate_phdr(release_read_only_segments, &objects_left);
}

}  // namespace rackgauge::agent
