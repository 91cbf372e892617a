add_executable(bare-ping-pong bare_ping_pong.cpp)
target_link_libraries(bare-ping-pong PRIVATE rackgauge_base)

add_executable(mesh-scale mesh_scale.cpp ${PROJECT_SOURCE_DIR}/tests/support/simulated_fleet.cpp
               ${PROJECT_SOURCE_DIR}/tests/support/simulated_fat_tree.cpp)
target_include_directories(mesh-scale PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(mesh-scale PRIVATE rackgauge_mesh)
