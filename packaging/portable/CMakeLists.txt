# The target `tarball`: the same objects, linked again with static libraries, so that they need only glibc.
set(oldest_glibc 2.34)

add_library(portable_support OBJECT EXCLUDE_FROM_ALL compiled_fmt.cpp newer_glibc.cpp no_udev.cpp)
set_target_properties(portable_support PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_include_directories(portable_support SYSTEM PRIVATE $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)

# By their files, since the targets would bring the shared libraries along.
get_property(layers GLOBAL PROPERTY RACKGAUGE_LAYERS)
list(REVERSE layers)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
set(libraries elf event hwloc md sodium z zstd)
list(TRANSFORM libraries REPLACE ".+" "-l:lib\\0.a")

set(name rackgauge-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
add_custom_target(tarball VERBATIM COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-tarball
                  ${PROJECT_BINARY_DIR} ${name} ${oldest_glibc})
add_dependencies(tarball manual-pages)

foreach(program ${programs})
  add_executable(portable-${program} EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${program}>)
  set_target_properties(portable-${program} PROPERTIES OUTPUT_NAME ${program} SKIP_BUILD_RPATH ON
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(portable-${program} PRIVATE portable_support ${archives} ${libraries})
  # MPI and the drivers have their own copies of some of these libraries, and must not find ours.
  target_link_options(portable-${program} PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
  add_dependencies(tarball portable-${program})
  install(TARGETS portable-${program} COMPONENT portable EXCLUDE_FROM_ALL)
endforeach()

install_licences(portable "${CMAKE_SYSROOT}" libelf-dev libevent-dev libhwloc-dev libmd-dev libsodium-dev libstdc++6
                 libzstd-dev zlib1g-dev)
configure_file(README.in README @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/README /usr/share/common-licenses/GPL-3 /usr/share/common-licenses/LGPL-3
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences COMPONENT portable EXCLUDE_FROM_ALL)
