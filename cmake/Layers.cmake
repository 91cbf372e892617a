# rackgauge_join(TARGET UNIT SOURCE...)
#
# Compiles the sources as one unit, since most of the time goes to headers and templates that they share. Names in their
# unnamed namespaces must then differ.
function(rackgauge_join target unit)
  if(RACKGAUGE_JOIN)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                          UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
    set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${unit})
  endif()
endfunction()

# rackgauge_layer(NAME [HOT|COLD] [USES layer...] [PUBLIC lib...] [PRIVATE lib...] [WITHOUT regex] [APART regex])
#
# Makes the folder src/NAME the library rackgauge_NAME. Its include path shows only its own folder, through
# a link, and those of the layers that it uses, so including a header from any other does not compile.
# A HOT layer is optimised even in a quick build. A COLD one is never timed, so it is optimised only lightly. The files
# that match APART are not joined, so that their neighbours do not change what is inlined in them.
function(rackgauge_layer name)
  cmake_parse_arguments(LAYER "HOT;COLD" "WITHOUT;APART" "USES;PUBLIC;PRIVATE" ${ARGN})
  set(folder ${PROJECT_SOURCE_DIR}/src/${name})
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${folder} ${view}/${name} SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  if(LAYER_WITHOUT)
    list(FILTER sources EXCLUDE REGEX "/src/${name}/${LAYER_WITHOUT}")
  endif()
  list(TRANSFORM LAYER_USES PREPEND rackgauge_)
  add_library(rackgauge_${name} STATIC ${sources})
  set_property(GLOBAL APPEND PROPERTY RACKGAUGE_LAYERS rackgauge_${name})
  target_include_directories(rackgauge_${name} PUBLIC ${view} ${PROJECT_SOURCE_DIR}/include)
  target_compile_features(rackgauge_${name} PUBLIC cxx_std_20)
  target_link_libraries(rackgauge_${name} PUBLIC ${LAYER_USES} ${LAYER_PUBLIC} PRIVATE ${LAYER_PRIVATE})
  set(level full)
  if(RACKGAUGE_QUICK AND NOT LAYER_HOT)
    set(level none)
    target_compile_options(rackgauge_${name} PRIVATE -O0)
  elseif(LAYER_COLD)
    set(level light)
    target_compile_options(rackgauge_${name} PRIVATE "$<$<CONFIG:Release>:${RACKGAUGE_LIGHT_OPTIMISATION}>")
  elseif(NOT RACKGAUGE_QUICK)
    target_compile_options(rackgauge_${name} PRIVATE ${RACKGAUGE_LARGE_UNIT})
  endif()

  if(LAYER_APART)
    list(FILTER sources EXCLUDE REGEX "${LAYER_APART}\\.cpp$")
  endif()
  # Clang's path analyser follows included sources only from a file with this in its name.
  rackgauge_join(rackgauge_${name} UnifiedSource ${sources})

  # A precompiled header fits one level of optimisation. The first layer at each makes it for the rest, except where
  # only some layers get the fuzzer's probes.
  get_property(first GLOBAL PROPERTY RACKGAUGE_FIRST_LAYER_${level})
  if(first AND NOT RACKGAUGE_FUZZ)
    target_precompile_headers(rackgauge_${name} REUSE_FROM ${first})
  else()
    target_precompile_headers(rackgauge_${name} PRIVATE ${RACKGAUGE_COMMON_HEADERS})
    set_property(GLOBAL PROPERTY RACKGAUGE_FIRST_LAYER_${level} rackgauge_${name})
  endif()
endfunction()

# rackgauge_program(TARGET)
#
# Builds a program's few files of its own as the layer cli is built, and links it with all the layers.
function(rackgauge_program target)
  target_link_libraries(${target} PRIVATE rackgauge_cli)
  get_target_property(options rackgauge_cli COMPILE_OPTIONS)
  target_compile_options(${target} PRIVATE ${options})
  get_target_property(first rackgauge_cli PRECOMPILE_HEADERS_REUSE_FROM)
  if(first)
    target_precompile_headers(${target} REUSE_FROM ${first})
  endif()
endfunction()
