headroom_add_test(recovery_test SANITIZED
  SOURCES attempt_test.cc batch_search_test.cc c_test.cc library_errors_test.cc
          micro_batcher_test.cc planners_test.cc search_from_c.c
          varying_cost_test.cc
  LIBRARIES Threads::Threads
  ENVIRONMENT HEADROOM_OPTIONS=backend=host,limit=64MiB)
if(HEADROOM_HAS_CUDA)
  target_link_libraries(recovery_test PRIVATE fake_cuda)
  target_compile_definitions(recovery_test PRIVATE HEADROOM_HAS_CUDA)
endif()
