# rackgauge_layer(NAME [HOT|COLD] [JOINED] [USES layer...] [PUBLIC lib...] [PRIVATE lib...] [WITHOUT regex])
#
# Makes the folder src/NAME the library rackgauge_NAME. Its include path shows only its own folder, through
# a link, and those of the layers that it uses, so including a header from any other does not compile.
# A HOT layer is optimised even in a quick build. A COLD one is never timed, so it is optimised only lightly.
# A JOINED one compiles each folder as one unit, since most of the time goes to templates that its files share. Names
# in their unnamed namespaces must then differ within a folder.
function(rackgauge_layer name)
  cmake_parse_arguments(LAYER "HOT;COLD;JOINED" "WITHOUT" "USES;PUBLIC;PRIVATE" ${ARGN})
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
    target_compile_options(rackgauge_${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()

  if(LAYER_JOINED AND RACKGAUGE_JOIN)
    set_target_properties(rackgauge_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    foreach(source IN LISTS sources)
      cmake_path(GET source PARENT_PATH parent)
      cmake_path(GET parent FILENAME group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endif()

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
