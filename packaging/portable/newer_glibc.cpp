// What Debian 12's static libraries call, and glibc 2.34 lacks.
#include <dlfcn.h>
#include <link.h>
#include <sodium.h>

#include <cstdint>
#include <cstdlib>
#include <span>

// libevent and libstdc++ call these, of glibc 2.36.
extern "C" uint32_t arc4random() noexcept { return randombytes_random(); }
extern "C" void arc4random_buf(void* buf, size_t size) noexcept { randombytes_buf(buf, size); }

#ifdef DLFO_EH_SEGMENT_TYPE
namespace {

struct Search {
  uintptr_t address;
  void* unwind_table = nullptr;
};

int look_in(dl_phdr_info* object, size_t /*size*/, void* context) {
  Search& search = *static_cast<Search*>(context);
  bool holds_address = false;
  uintptr_t table = 0;
  for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && search.address - start < segment.p_memsz) holds_address = true;
    if (segment.p_type == DLFO_EH_SEGMENT_TYPE) table = start;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
  if (holds_address) search.unwind_table = reinterpret_cast<void*>(table);
  return holds_address ? 1 : 0;
}

}  // namespace

// Of glibc 2.35. Only libgcc calls it, for each frame of an exception, and reads only the table's address.
extern "C" int _dl_find_object(void* address, dl_find_object* result) noexcept {
  Search search = {reinterpret_cast<uintptr_t>(address)};
  if (dl_iterate_phdr(look_in, &search) == 0) return -1;
  *result = {.dlfo_eh_frame = search.unwind_table};
  return 0;
}
#endif
