# Without RACKGAUGE_FUZZ the program is there for the linter alone.
option(RACKGAUGE_FUZZ "Build the fuzzers, which needs Clang" OFF)

file(GLOB sources CONFIGURE_DEPENDS *.cpp targets/*.cpp)
add_executable(fuzz ${sources} ../support/capture_checks.cpp)
rackgauge_join(fuzz fuzz ${sources})
target_include_directories(fuzz PRIVATE ..)
target_link_libraries(fuzz PRIVATE rackgauge_cli nlohmann_json::nlohmann_json)
target_precompile_headers(fuzz PRIVATE ${RACKGAUGE_COMMON_HEADERS})
target_compile_options(fuzz PRIVATE -O0)
# targets/driver_replies.cpp answers in place of NVIDIA's library and of the network's drivers.
add_dependencies(fuzz nvml-standin)
target_compile_definitions(fuzz PRIVATE NVML_STANDIN="$<TARGET_FILE:nvml-standin>")
target_link_options(fuzz PRIVATE LINKER:--wrap=ioctl)

if(NOT RACKGAUGE_FUZZ)
  set_target_properties(fuzz PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

# The sanitizers ignore these probes, so one build serves the tests too. Workers and transports stay quick without.
foreach(layer base stats cpu counting profile rgp sources bench check agent mesh result view capture timeline compare inventory runner compat cli)
  target_compile_options(rackgauge_${layer} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()
target_compile_options(fuzz PRIVATE -fsanitize=fuzzer)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
