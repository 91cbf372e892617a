# The public library is one archive, of the objects of the three layers behind include/rackgauge.
add_library(rackgauge_library STATIC
            $<TARGET_OBJECTS:rackgauge_base> $<TARGET_OBJECTS:rackgauge_cpu> $<TARGET_OBJECTS:rackgauge_rgp>)
set_target_properties(rackgauge_library PROPERTIES OUTPUT_NAME rackgauge LINKER_LANGUAGE CXX)
set(needed_modules "fmt hwloc libelf libmd libsodium libzstd")

include(CMakePackageConfigHelpers)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rackgauge)
configure_package_config_file(rackgauge-config.cmake.in rackgauge-config.cmake INSTALL_DESTINATION ${cmake_folder}
                              PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(rackgauge-config-version.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(rackgauge.pc.in rackgauge.pc @ONLY)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
install(TARGETS rackgauge_library)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/rackgauge TYPE INCLUDE)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rackgauge-config.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/rackgauge-config-version.cmake DESTINATION ${cmake_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rackgauge.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples TYPE DOC PATTERN prometheus EXCLUDE PATTERN grafana EXCLUDE)
