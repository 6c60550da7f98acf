add_executable(recover recover.cc)
target_link_libraries(recover PRIVATE headroom::headroom)
add_test(NAME recover_example COMMAND recover)

add_executable(halve halve.c)
target_link_libraries(halve PRIVATE headroom::headroom)
add_test(NAME halve_example COMMAND halve)
set_tests_properties(halve_example PROPERTIES
  ENVIRONMENT HEADROOM_OPTIONS=backend=host,limit=1GiB
  PASS_REGULAR_EXPRESSION "got 1024 MiB")

add_executable(exiting_macro exiting_macro.c)
target_link_libraries(exiting_macro PRIVATE headroom::headroom)
add_test(NAME exiting_macro_example COMMAND exiting_macro)
set_tests_properties(exiting_macro_example PROPERTIES
  ENVIRONMENT HEADROOM_OPTIONS=backend=host,limit=16MiB
  PASS_REGULAR_EXPRESSION "mean 499.5 in [2-9] pieces")

add_executable(train_text train_text.cc)
target_link_libraries(train_text PRIVATE headroom::headroom)
if(EXISTS /usr/share/common-licenses/GPL-3)
  add_test(NAME train_text_example
    COMMAND train_text /usr/share/common-licenses/GPL-3)
endif()

add_subdirectory(data_parallel)
add_subdirectory(train_convnet)

if(NOT HEADROOM_HAS_CUDA)
  return()
endif()

# Before.
add_executable(saxpy saxpy.cu)

# After.
add_executable(saxpy_on_headroom saxpy.cu)
target_link_libraries(saxpy_on_headroom PRIVATE headroom::cuda_malloc)

# For `headroom run`, which can reach only a shared runtime.
add_executable(saxpy_shared saxpy.cu)
set_target_properties(saxpy_shared PROPERTIES
  CUDA_RUNTIME_LIBRARY Shared BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR})

add_executable(adapters adapters.cu)
target_link_libraries(adapters PRIVATE headroom::headroom)

add_dependencies(gpu_programs adapters saxpy_on_headroom)

find_library(CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR})
if(CUDNN_LIBRARY)
  add_executable(cudnn_slices cudnn_slices.cu)
  target_link_libraries(cudnn_slices PRIVATE headroom::headroom ${CUDNN_LIBRARY})
  add_dependencies(gpu_programs cudnn_slices)
endif()
