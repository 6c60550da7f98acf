find_package(OpenBLAS CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Eigen3 3.4 CONFIG REQUIRED)

# The kernels see only the public API.
headroom_hide_source_tree()
add_library(headroom_kernel_headers INTERFACE)
headroom_expose(headroom_kernel_headers INTERFACE kernels)
link_libraries(headroom_kernel_headers)

# Apart from the rest, so that the command can load modules without OpenBLAS.
add_library(headroom_modules STATIC module.cc)
target_link_libraries(headroom_modules
  PUBLIC headroom PRIVATE absl::strings ${CMAKE_DL_LIBS})

add_library(headroom_kernels STATIC
  bias_grad.cc
  conv.cc
  convnet.cc
  device.cc
  host/channel_sums.cc
  host/host_device.cc
  host/parallel.cc
  tiled_conv.cc
  training.cc)
target_include_directories(headroom_kernels SYSTEM PUBLIC ${OpenBLAS_INCLUDE_DIRS})
target_link_libraries(headroom_kernels
  PUBLIC headroom absl::function_ref absl::strings Eigen3::Eigen
         ${OpenBLAS_LIBRARIES}
  PRIVATE headroom_modules OpenMP::OpenMP_CXX)
# Lets loops that select between floats be vectorised. No result changes.
target_compile_options(headroom_kernels PRIVATE -fno-trapping-math)

add_library(headroom_reference STATIC reference.cc)
target_link_libraries(headroom_reference PUBLIC headroom_kernels)

# The GPU half is loaded only for a CUDA allocator, so that programs start on
# machines without cuBLAS.
if(HEADROOM_HAS_CUDA)
  add_library(headroom_kernels_cuda MODULE
    cuda/channel_sums.cu cuda/cuda_device.cu)
  target_link_libraries(headroom_kernels_cuda PRIVATE headroom CUDA::cublas)
  target_compile_options(headroom_kernels_cuda PRIVATE --expt-relaxed-constexpr)
  install(TARGETS headroom_kernels_cuda
          LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  # It builds alongside the programs that load it, not before their sources.
  add_library(headroom_kernels_cuda_built INTERFACE)
  add_dependencies(headroom_kernels_cuda_built headroom_kernels_cuda)
  target_link_libraries(headroom_kernels INTERFACE headroom_kernels_cuda_built)
endif()
