headroom_add_test(run_test SOURCES run_test.cc)
add_dependencies(run_test c_program headroom_command)

if(NOT HEADROOM_HAS_CUDA)
  return()
endif()

set(two_small_devices FAKE_CUDA=two-devices HEADROOM_OPTIONS=limit=64MiB)

# One program and its library, first each with a static runtime and the shim, and
# then plain, for `headroom run`.
add_library(plugin OBJECT plugin.cc)
target_compile_definitions(plugin PRIVATE CUDA_API_PER_THREAD_DEFAULT_STREAM)
target_link_libraries(plugin PRIVATE headroom fake_cuda)
add_library(runtime_cases OBJECT runtime_test.cc)
target_link_libraries(runtime_cases PRIVATE headroom fake_cuda GTest::gmock)
target_compile_options(runtime_cases PRIVATE -O0)

add_library(linked_plugin SHARED $<TARGET_OBJECTS:plugin>)
target_link_libraries(linked_plugin PRIVATE
  fake_runtime_static headroom::cuda_malloc)
target_link_options(linked_plugin PRIVATE LINKER:--exclude-libs,ALL)
headroom_add_test(linked_runtime_test SANITIZED
  SOURCES $<TARGET_OBJECTS:runtime_cases>
  LIBRARIES headroom::cuda_malloc fake_runtime_static linked_plugin
  ENVIRONMENT ${two_small_devices})

# With one device the shim takes shorter paths.
add_test(NAME linked_runtime_test_one_device
  COMMAND linked_runtime_test --gtest_brief=1 --gtest_filter=-*Peers*)
set_tests_properties(linked_runtime_test_one_device PROPERTIES
  ENVIRONMENT HEADROOM_OPTIONS=limit=64MiB)

add_library(plain_plugin SHARED $<TARGET_OBJECTS:plugin>)
target_link_libraries(plain_plugin PRIVATE fake_runtime)
add_executable(preloaded_runtime_test $<TARGET_OBJECTS:runtime_cases>)
target_link_libraries(preloaded_runtime_test PRIVATE
  headroom fake_runtime plain_plugin GTest::gmock_main)
target_compile_definitions(run_test PRIVATE HEADROOM_HAS_CUDA)
add_dependencies(run_test
  preloaded_runtime_test saxpy saxpy_on_headroom saxpy_shared)

headroom_add_test(adapters_test
  SOURCES adapters_test.cc
  LIBRARIES fake_runtime CCCL::libcudacxx ${CMAKE_DL_LIBS}
  ENVIRONMENT ${two_small_devices})
if(TARGET rmm_package)
  headroom_add_test(rmm_adapters_test
    SOURCES adapters_test.cc
    LIBRARIES rmm_package fake_runtime ${CMAKE_DL_LIBS}
    ENVIRONMENT ${two_small_devices})
endif()

headroom_add_test(thrust_test GPU SOURCES thrust_test.cu)
headroom_add_test(runtime_gpu_test GPU
  SOURCES runtime_gpu_test.cu LIBRARIES headroom::cuda_malloc)
