# This folder also builds by itself, against an installed rackgauge.
cmake_minimum_required(VERSION 3.22)
project(rackgauge-examples LANGUAGES CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(rackgauge 0.1 REQUIRED)
endif()

add_executable(count-region count_region.cpp)
target_link_libraries(count-region PRIVATE rackgauge::cpu)
add_executable(rgp-dispatches rgp_dispatches.cpp)
target_link_libraries(rgp-dispatches PRIVATE rackgauge::rgp)
