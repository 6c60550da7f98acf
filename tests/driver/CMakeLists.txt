add_compile_definitions(HEADROOM_HAS_CUDA)

# What only a GPU can settle, for `./dev gpu-check`. The second program is the
# first with the cudaMalloc replacement.
headroom_add_test(driver_test GPU SOURCES driver_test.cu LIBRARIES ${CMAKE_DL_LIBS})
headroom_add_test(driver_on_headroom_test GPU
  SOURCES driver_test.cu LIBRARIES headroom::cuda_malloc ${CMAKE_DL_LIBS})

headroom_add_test(gpu_check_test SOURCES gpu_check_test.cc)
