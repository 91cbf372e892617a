find_package(GTest REQUIRED CONFIG)
find_package(rapidcheck REQUIRED)

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *_test.cpp)
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_executable(unit-tests ${unit_tests} ${support})
# The replaced operator new must not be inlined into its callers.
list(FILTER support EXCLUDE REGEX allocations)
foreach(test IN LISTS unit_tests support)
  string(REGEX REPLACE ".*/tests/([^/]+)/.*" "\\1" folder ${test})
  rackgauge_join(unit-tests ${folder} ${test})
endforeach()
target_include_directories(unit-tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(unit-tests PRIVATE rackgauge_cli rapidcheck GTest::gmock GTest::gtest_main)
# Tests compile in half the time like this, and the simulations are still quick.
set(RACKGAUGE_TEST_OPTIMISATION -O1 CACHE STRING "How the unit tests are optimised")
target_compile_options(unit-tests PRIVATE ${RACKGAUGE_TEST_OPTIMISATION})
target_precompile_headers(unit-tests PRIVATE ${RACKGAUGE_COMMON_HEADERS} <gmock/gmock.h>)

# In shards, so that the slow builds can keep all cores busy to the end.
foreach(shard RANGE 7)
  add_test(NAME unit-tests-${shard} COMMAND unit-tests --gtest_brief=1)
  set_tests_properties(unit-tests-${shard} PROPERTIES TIMEOUT 900
                       ENVIRONMENT "RC_PARAMS=seed=1;GTEST_TOTAL_SHARDS=8;GTEST_SHARD_INDEX=${shard}")
endforeach()

add_executable(known-loop programs/known_loop.cpp)
target_link_libraries(known-loop PRIVATE rackgauge::cpu)

add_executable(planted-stacks programs/planted_stacks.cpp)
target_compile_features(planted-stacks PRIVATE cxx_std_20)
target_compile_options(planted-stacks PRIVATE -O1 -fomit-frame-pointer -fno-optimize-sibling-calls -fno-sanitize=all)
target_link_options(planted-stacks PRIVATE -fno-sanitize=all)
target_link_libraries(planted-stacks PRIVATE Threads::Threads)

add_subdirectory(fuzz)
