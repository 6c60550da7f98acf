target_sources(headroom_command PRIVATE child.cc run_command.cc run_page.cc)
target_link_libraries(headroom_command PRIVATE absl::cleanup headroom_modules)
add_dependencies(headroom_command headroom_preload)
