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
