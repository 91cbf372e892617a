# A liburma.so.0 that needs no hardware. It shares only declarations with the program.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(standin SHARED ${sources})
rackgauge_join(standin standin ${sources})
target_include_directories(standin PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(standin PRIVATE -fno-semantic-interposition)
set_target_properties(standin PROPERTIES OUTPUT_NAME urma SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin)

add_library(nvml-standin SHARED nvml/gpus.cpp)
target_include_directories(nvml-standin PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(nvml-standin PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin)

# A libcuda.so.1 and a libamdhip64.so.6 whose GPUs are pages of the host.
add_library(cuda-standin SHARED gpu/cuda.cpp gpu/device_memory.cpp)
add_library(hip-standin SHARED gpu/hip.cpp gpu/device_memory.cpp)
set_target_properties(cuda-standin PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(hip-standin PROPERTIES OUTPUT_NAME amdhip64 SOVERSION 6)
foreach(target cuda-standin hip-standin)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
  # UBSan matches a function with its caller by the names of their types, and these share no declaration with the
  # program. Like the real drivers they carry no such mark; src/memory/abi.cpp checks the program's side.
  target_compile_options(${target} PRIVATE -O0 $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin)
  add_dependencies(standin ${target})
endforeach()

if(RACKGAUGE_TESTS AND RACKGAUGE_VERBS_HEADERS)
  add_library(verbs-shim MODULE verbs/shim.cpp)
  target_include_directories(verbs-shim PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(verbs-shim PRIVATE -O0)
  target_link_libraries(verbs-shim PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(verbs-shim PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin)
  add_dependencies(standin verbs-shim)
endif()
