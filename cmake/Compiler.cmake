set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# Designated initialisers leave members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
if(RACKGAUGE_WERROR)
  add_compile_options(-Werror)
endif()

if(RACKGAUGE_SANITIZE)
  add_compile_options(-fsanitize=${RACKGAUGE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${RACKGAUGE_SANITIZE})
endif()

# For code that is never timed. Inlining is what makes it fast enough, and these passes take GCC a fifth of its time.
set(RACKGAUGE_LIGHT_OPTIMISATION -O1)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # A whole layer is a large unit, and GCC would spend a twentieth of its time on collecting garbage.
  set(RACKGAUGE_LARGE_UNIT --param=ggc-min-heapsize=524288)
  list(APPEND RACKGAUGE_LIGHT_OPTIMISATION -fno-tree-pta -fno-tree-dse -fno-dse -fno-tree-fre -fno-tree-dominator-opts
       -fno-tree-loop-optimize -fno-tree-sink -fno-forward-propagate -fno-if-conversion -fno-ipa-modref
       ${RACKGAUGE_LARGE_UNIT}
       # Without those passes it cannot see that an empty optional is not read.
       -Wno-maybe-uninitialized)
endif()

# Otherwise ccache never finds a precompiled header again.
add_compile_options("$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")

# Reading these is half of the work of compiling most files. They are precompiled, except for the linter, which
# reads the sources without building anything.
set(RACKGAUGE_COMMON_HEADERS <algorithm> <array> <atomic> <charconv> <cmath> <deque> <filesystem> <functional> <map>
    <memory> <mutex> <optional> <set> <span> <string> <thread> <variant> <vector> <fmt/format.h>)

# With paths relative to the checkout, every clone shares one cache. Its depend mode and inode cache spare a miss the
# preprocessor and the hashing of the precompiled header.
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1 CCACHE_INODECACHE=1
           CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()
