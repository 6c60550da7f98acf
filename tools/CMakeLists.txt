find_package(CLI11 REQUIRED)

add_executable(headroom_command main.cc)
set_target_properties(headroom_command PROPERTIES OUTPUT_NAME headroom)
target_compile_definitions(headroom_command PRIVATE
  HEADROOM_VERSION="${PROJECT_VERSION}")
target_link_libraries(headroom_command PRIVATE
  headroom CLI11::CLI11 nlohmann_json::nlohmann_json absl::str_format)
install(TARGETS headroom_command)

add_subdirectory(model)

# Each folder adds its subcommand to the executable.
add_subdirectory(compare)
add_subdirectory(convert)
add_subdirectory(replay)
add_subdirectory(explain)
add_subdirectory(demo)
add_subdirectory(run)
add_subdirectory(top)
