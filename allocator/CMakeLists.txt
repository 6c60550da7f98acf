# The core is also linked by its own tests, which the shared library hides it
# from.
add_library(headroom_core OBJECT
  core/heap.cc
  core/heap_check.cc
  core/window.cc)
target_link_libraries(headroom_core PUBLIC
  absl::btree absl::flat_hash_set absl::status absl::str_format)

add_library(headroom SHARED
  backend/asan_annotator.cc
  backend/dry.cc
  backend/host.cc
  backend/process.cc
  backend/system_memory.cc
  interop/c_api.cc
  interop/c_errors.cc
  interop/default_allocators.cc
  interop/python_hooks.cc
  interop/runtime_calls.cc
  pool/aliases.cc
  pool/allocate.cc
  pool/allocator.cc
  pool/arena.cc
  pool/arena_table.cc
  pool/cache.cc
  pool/call_stack.cc
  pool/deferred_frees.cc
  pool/fences.cc
  pool/free.cc
  pool/host_waits.cc
  pool/inspect.cc
  pool/miss.cc
  pool/observers.cc
  pool/options.cc
  pool/owners.cc
  pool/page_table.cc
  pool/pool.cc
  pool/release_callbacks.cc
  pool/usage.cc
  pool/warm_path.cc
  report/bytes.cc
  report/diagnosis.cc
  report/json.cc
  report/out_of_memory.cc
  report/pool_diagnosis.cc
  report/snapshot.cc
  report/snapshot_text.cc
  report/trace_writer.cc)
add_library(headroom::headroom ALIAS headroom)

if(HEADROOM_HAS_CUDA)
  target_sources(headroom PRIVATE
    backend/cuda/context.cc
    backend/cuda/cuda_backend.cc
    backend/cuda/cuda_memory.cc
    backend/cuda/cuda_streams.cc
    backend/cuda/driver.cc)
  # Older toolkits lack NVTX's memory extension.
  find_file(HEADROOM_NVTX_MEMORY nvtx3/nvToolsExtMem.h ${CUDAToolkit_INCLUDE_DIRS})
  if(HEADROOM_NVTX_MEMORY)
    target_sources(headroom PRIVATE backend/cuda/nvtx_annotator.cc)
    set_source_files_properties(backend/cuda/cuda_backend.cc PROPERTIES
      COMPILE_DEFINITIONS HEADROOM_HAS_NVTX)
  endif()
  target_include_directories(headroom SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
else()
  target_sources(headroom PRIVATE backend/no_cuda.cc)
endif()

target_include_directories(headroom PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(headroom INTERFACE cxx_std_17)
target_link_libraries(headroom
  PUBLIC absl::status absl::statusor
  PRIVATE headroom_core absl::cleanup absl::flat_hash_map absl::strings
          absl::symbolize absl::time nlohmann_json::nlohmann_json
          Threads::Threads ${CMAKE_DL_LIBS})

# The driver calls back when a graph dies, so the code must never be unloaded.
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_link_options(headroom PRIVATE
  LINKER:--version-script=${exports},-z,nodelete,-Bsymbolic-functions)
set_target_properties(headroom PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${exports})

add_subdirectory(interop)
add_subdirectory(recovery)

install(TARGETS headroom EXPORT headroom)
