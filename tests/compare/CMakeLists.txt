headroom_add_test(compare_test
  SOURCES compare_test.cc peers_test.cc readers_test.cc replay_test.cc
  LIBRARIES headroom_compare)
add_dependencies(compare_test headroom_command)
