# The fake lives in a folder of its own, so that nothing loads it by accident.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake_cuda)
set(CMAKE_CXX_VISIBILITY_PRESET default)

add_library(fake_cuda SHARED
  address_space.cc control.cc copy_calls.cc device_calls.cc memory_calls.cc
  real_memory.cc state.cc stream_calls.cc)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_include_directories(fake_cuda PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(fake_cuda SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(fake_cuda PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(fake_cuda PRIVATE LINKER:-Bsymbolic-functions)

# A driver from before cuGetProcAddress_v2.
file(GENERATE OUTPUT old_driver.c CONTENT "int cuInit(void) { return 0; }\n")
add_library(old_driver SHARED ${CMAKE_CURRENT_BINARY_DIR}/old_driver.c)
set_target_properties(old_driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/old_driver)

# The runtime, in both the forms that the toolkit ships.
add_library(fake_runtime SHARED fake_runtime.cc)
set_target_properties(fake_runtime PROPERTIES
  OUTPUT_NAME cudart SOVERSION ${CUDAToolkit_VERSION_MAJOR})
target_link_libraries(fake_runtime PUBLIC fake_cuda)
target_link_options(fake_runtime PRIVATE LINKER:--default-symver)

add_library(fake_runtime_static STATIC fake_runtime.cc)
target_link_libraries(fake_runtime_static PUBLIC fake_cuda)

headroom_add_test(fake_cuda_test SOURCES fake_cuda_test.cc LIBRARIES fake_runtime)
