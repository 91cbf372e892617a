# What `cpack` makes: rackgauge, rackgauge-mesh and librackgauge-dev. Only the second depends on MPI.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The rackgauge authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "check and measure a cluster's nodes and links")
set(CPACK_STRIP_FILES ON)
# So that the unit sees the final prefix, and not CPack's scratch folder.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/compress_man_pages.cmake)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

# debian_package(GROUP NAME COMPONENT...), whose other fields are CPACK_DEBIAN_<GROUP>_*.
macro(debian_package group name)
  set(CPACK_DEBIAN_${group}_PACKAGE_NAME ${name})
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE RENAME copyright DESTINATION share/doc/${name}
          COMPONENT ${group}_copyright EXCLUDE_FROM_ALL)
  foreach(component ${ARGN} ${group}_copyright)
    string(TOUPPER ${component} key)
    set(CPACK_COMPONENT_${key}_GROUP ${group})
    list(APPEND CPACK_COMPONENTS_ALL ${component})
  endforeach()
endmacro()

install(FILES ../agent.toml DESTINATION /etc/rackgauge COMPONENT settings EXCLUDE_FROM_ALL)
debian_package(MAIN rackgauge program common licences settings)
set(CPACK_DEBIAN_MAIN_DESCRIPTION
    "Draws a link's bandwidth-latency curve, counts what the CPUs and the node are\ndoing, and reads and repairs AMD GPU captures.")
# These are loaded at run time, by the features that need them.
set(CPACK_DEBIAN_MAIN_PACKAGE_RECOMMENDS
    "libibverbs1 (>= 32), ibverbs-providers, librdmacm1, libpfm4, libdw1, libcurl4, libnghttp2-14, libsystemd0")
# libLLVM is only suggested, since it takes 150 MB on every node and only `rgp isa` needs it.
set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS "rackgauge-mesh, bash-completion, openssh-client, libllvm22")
set(CPACK_DEBIAN_MAIN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_MAIN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)

debian_package(MPI rackgauge-mesh mesh)
set(CPACK_DEBIAN_MPI_DESCRIPTION "The MPI helper of 'rackgauge mesh', which tests every pair of hosts.")
# The helper loads either library at run time.
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "rackgauge (= ${PROJECT_VERSION}), libopenmpi3 | libopenmpi40 | libmpich12")
set(CPACK_DEBIAN_MPI_PACKAGE_RECOMMENDS "openmpi-bin | mpich, openssh-client")

debian_package(DEV librackgauge-dev library)
set(CPACK_DEBIAN_DEV_DESCRIPTION "The C++ library: CPU identity and counters, and reading and writing captures.")
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS
    "pkg-config, libfmt-dev, libhwloc-dev, libelf-dev, libmd-dev, libsodium-dev, libzstd-dev")

include(CPack)
