# The cudaMalloc replacement. Neither form needs the CUDA Toolkit to build.

include_directories(${PROJECT_BINARY_DIR}/layers/headroom_interop)

set(redirected
  cudaDeviceEnablePeerAccess cudaDeviceReset cudaFree cudaFreeAsync
  cudaFreeAsync_ptsz cudaFreeHost cudaGetLastError cudaHostAlloc cudaMalloc
  cudaMalloc3D cudaMallocAsync cudaMallocAsync_ptsz cudaMallocHost
  cudaMallocPitch cudaMemGetInfo cudaPeekAtLastError)
list(TRANSFORM redirected PREPEND --wrap=)
# These pull in the shim and a static runtime, in whichever order they come.
set(wrap_flags ${redirected} --undefined=__wrap_cudaMalloc --undefined=cudaGetDevice)
list(JOIN wrap_flags , joined)
set(HEADROOM_WRAP_FLAGS ${joined} CACHE INTERNAL "")
list(JOIN wrap_flags "$<COMMA>" joined)

# Static and hidden, so that each module's shim calls that module's runtime.
add_library(headroom_cuda_malloc STATIC runtime_shim.c)
add_library(headroom::cuda_malloc ALIAS headroom_cuda_malloc)
set_target_properties(headroom_cuda_malloc PROPERTIES
  EXPORT_NAME cuda_malloc C_VISIBILITY_PRESET hidden)
target_link_libraries(headroom_cuda_malloc PUBLIC headroom)
target_link_options(headroom_cuda_malloc INTERFACE
  $<HOST_LINK:-Wl$<COMMA>${joined}>)

add_library(headroom_preload MODULE preload.c runtime_shim.c)
set_target_properties(headroom_preload PROPERTIES C_VISIBILITY_PRESET hidden)
target_compile_definitions(headroom_preload PRIVATE HEADROOM_PRELOAD _GNU_SOURCE)
target_link_libraries(headroom_preload PRIVATE
  headroom Threads::Threads ${CMAKE_DL_LIBS})

install(TARGETS headroom_cuda_malloc EXPORT headroom)
install(TARGETS headroom_preload LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
