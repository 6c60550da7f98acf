include_directories(SYSTEM ${CUDAToolkit_INCLUDE_DIRS})

# Compiles NAME's sources once, and links them for a GPU and for the stand-in.
function(add_benchmark_pair name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_library(${name}_objects OBJECT ${arg_SOURCES})
  target_compile_definitions(${name}_objects PRIVATE
    HEADROOM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name}_objects
    PUBLIC headroom absl::str_format ${arg_LIBRARIES} PRIVATE CCCL::CCCL)
  headroom_add_benchmark(${name} GPU
    SOURCES gpu_machine.cc LIBRARIES ${name}_objects CUDA::cudart_static)
  headroom_add_benchmark(${name}_stand_in
    SOURCES stand_in_machine.cc LIBRARIES ${name}_objects fake_runtime)
endfunction()

add_benchmark_pair(driver_bench
  SOURCES driver_bench.cc ${PROJECT_SOURCE_DIR}/allocator/backend/cuda/driver.cc
          ${PROJECT_SOURCE_DIR}/allocator/backend/process.cc
  LIBRARIES ${CMAKE_DL_LIBS})
add_test(NAME driver_bench_runs COMMAND driver_bench_stand_in)
set_tests_properties(driver_bench_runs PROPERTIES
  PASS_REGULAR_EXPRESSION "MemSetAccess=" FAIL_REGULAR_EXPRESSION "ERROR")

add_benchmark_pair(interfaces_bench
  SOURCES interfaces_bench.cc LIBRARIES headroom::cuda_malloc)

add_benchmark_pair(peers_bench
  SOURCES peers.cc peers_bench.cc workload.cc
  LIBRARIES headroom_model -Wl,--wrap=cudaMalloc,--wrap=cudaFree)
target_sources(peers_bench PRIVATE async_peer.cc)
if(TARGET rmm_package)
  target_sources(peers_bench PRIVATE rmm_peer.cc)
  target_link_libraries(peers_bench PRIVATE rmm_package)
endif()

# Only that it runs and finds a result; speed is for people to judge.
add_test(NAME peers_bench_runs
  COMMAND peers_bench_stand_in --benchmark_filter=unet.*smallest/headroom/)
set_tests_properties(peers_bench_runs PROPERTIES
  PASS_REGULAR_EXPRESSION "waste_%=0\\.")
