target_sources(headroom_command PRIVATE follower.cc top_command.cc usage.cc)
target_link_libraries(headroom_command PRIVATE absl::node_hash_map)
