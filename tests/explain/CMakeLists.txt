headroom_add_test(explain_test
  SOURCES command_test.cc events_test.cc log_test.cc page_test.cc playbook_test.cc
          snapshot_test.cc top_test.cc
  LIBRARIES headroom_explain nlohmann_json::nlohmann_json)
add_dependencies(explain_test headroom_command)
