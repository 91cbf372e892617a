// The part of elfutils' libdw that each of its users needs. A user derives from it, and adds its own functions.
#pragma once

#include <elfutils/libdw.h>

#include "base/shared_library.h"

namespace rackgauge {

// Constructing it loads the library, and throws if that fails.
struct Libdw {
  SharedLibrary library{"libdw.so.1", "install libdw1 (on Fedora and openEuler, elfutils-libs)"};
  // These come from the libelf that libdw was linked with. The program may have another release of libelf built in.
  decltype(&elf_version) version = library.require("elf_version");
  decltype(&elf_end) end_elf = library.require("elf_end");
  decltype(&dwarf_begin_elf) begin_dwarf = library.require("dwarf_begin_elf");
  decltype(&dwarf_end) end_dwarf = library.require("dwarf_end");
};

}  // namespace rackgauge
