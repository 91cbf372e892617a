# `cmake --install` installs the components program, common, mesh and library. The packages add some of their own.
include(GNUInstallDirs)

add_executable(write-manual manual/main.cpp manual/manual.cpp)
rackgauge_program(write-manual)
set(manual ${PROJECT_BINARY_DIR}/manual)
add_custom_command(OUTPUT ${manual}/rackgauge DEPENDS write-manual VERBATIM
                   COMMAND ${CMAKE_COMMAND} -E rm -rf ${manual} COMMAND write-manual ${manual})
add_custom_target(manual-pages DEPENDS ${manual}/rackgauge)
add_custom_target(installable ALL)
add_dependencies(installable rackgauge rackgauge_library manual-pages)

set(programs rackgauge rackgauge-mesh)
install(TARGETS rackgauge COMPONENT program)
install(TARGETS rackgauge-mesh COMPONENT mesh)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME common)
install(DIRECTORY ${manual}/man1 TYPE MAN)
install(FILES ${manual}/rackgauge DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ../README.md ../CHANGELOG.md ../CONTRIBUTING.md ../LICENSE TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)
install(DIRECTORY ${manual}/schemas DESTINATION ${CMAKE_INSTALL_DOCDIR}/docs)
install(FILES agent.toml rackgauge-kineto.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/rackgauge)
foreach(example grafana kubernetes prometheus slurm)
  install(DIRECTORY ../examples/${example} DESTINATION ${CMAKE_INSTALL_DATADIR}/rackgauge
          USE_SOURCE_PERMISSIONS OPTIONAL)
endforeach()

file(RELATIVE_PATH program ${CMAKE_INSTALL_FULL_LIBEXECDIR}/rackgauge/drop-in ${CMAKE_INSTALL_FULL_BINDIR}/rackgauge)
rackgauge_drop_in_links(${CMAKE_CURRENT_BINARY_DIR}/drop-in ${program})
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/drop-in DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/rackgauge)

configure_file(install_unit.cmake.in install_unit.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install_unit.cmake)

# Packages are made on Debian, which keeps each library's licence in a known place.
function(install_licences component root)
  foreach(package ${ARGN})
    file(REAL_PATH ${root}/usr/share/doc/${package}/copyright licence)
    install(FILES ${licence} RENAME ${package} DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences
            COMPONENT ${component} EXCLUDE_FROM_ALL)
  endforeach()
endfunction()
install_licences(licences "${CMAKE_SYSROOT}" libcli11-dev libfmt-dev libmsgpack-cxx-dev libprotozero-dev
                 libtomlplusplus-dev libutfcpp-dev libboost-dev nlohmann-json3-dev)
if(RACKGAUGE_CHART_JS)
  install_licences(licences "" libjs-chart.js)
endif()

add_subdirectory(library)
add_subdirectory(portable)
add_subdirectory(debian)
