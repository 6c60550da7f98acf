if(HEADROOM_HAS_CUDA)
  add_compile_definitions(HEADROOM_HAS_CUDA)
  include_directories(SYSTEM ${CUDAToolkit_INCLUDE_DIRS})

  headroom_add_test(fake_gpu_test SANITIZED
    SOURCES devices_test.cc faults_test.cc graphs_test.cc model_test.cc
            pressure_test.cc streams_test.cc
    LIBRARIES fake_cuda random_program)
endif()

headroom_add_test(allocator_test SANITIZED
  SOURCES core_test.cc pool_test.cc report_test.cc
  LIBRARIES headroom_core)

headroom_add_test(parts_test
  SOURCES parts_test.cc
  LIBRARIES headroom_backend headroom_core headroom_pool headroom_report)

headroom_add_test(host_memory_test SOURCES host_memory_test.cc)

headroom_add_test(contract_test GPU SANITIZED
  SOURCES contract_test.cc
  LIBRARIES ${CMAKE_DL_LIBS}
  ENVIRONMENT FAKE_CUDA=emulate LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/fake_cuda)

add_executable(c_program c_program.c)
target_link_libraries(c_program PRIVATE headroom)
headroom_add_test(process_test SANITIZED SOURCES process_test.cc)
add_dependencies(process_test c_program)
if(HEADROOM_HAS_CUDA)
  add_dependencies(contract_test fake_cuda)
  add_dependencies(process_test fake_cuda old_driver)
endif()
