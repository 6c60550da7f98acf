headroom_hide_source_tree()
add_library(headroom SHARED)
add_library(headroom::headroom ALIAS headroom)

add_library(headroom_base INTERFACE)
headroom_expose(headroom_base INTERFACE allocator/base)
target_link_libraries(headroom_base INTERFACE
  absl::cleanup absl::status absl::statusor absl::str_format absl::strings
  Threads::Threads)

headroom_add_layer(core
  SOURCES heap.cc heap_check.cc window.cc
  USES headroom_base absl::flat_hash_set)
headroom_add_layer(report
  SOURCES bytes.cc diagnosis.cc durable_file.cc json.cc out_of_memory.cc pool_diagnosis.cc
          snapshot.cc snapshot_text.cc trace_writer.cc
  USES headroom_base absl::flat_hash_map absl::time nlohmann_json::nlohmann_json)
headroom_add_layer(backend
  SOURCES asan_annotator.cc dry.cc host.cc process.cc system_memory.cc
  USES headroom_base absl::btree ${CMAKE_DL_LIBS})
headroom_add_layer(pool
  SOURCES aliases.cc allocate.cc allocator.cc arena.cc arena_table.cc cache.cc
          call_stack.cc deferred_frees.cc fences.cc free.cc host_waits.cc
          inspect.cc miss.cc observers.cc options.cc owners.cc page_table.cc
          pool.cc release_callbacks.cc usage.cc warm_path.cc watches.cc
  USES headroom_backend headroom_core headroom_report absl::symbolize)
headroom_add_layer(recovery
  SOURCES attempt.cc batch_search.cc library_errors.cc micro_batcher.cc
          piece_sizer.cc ragged.cc slices.cc tiles.cc trial_planner.cc turn.cc
          verdict.cc
  USES headroom_base)
headroom_add_layer(interop
  SOURCES c_api.cc c_errors.cc default_allocators.cc python_hooks.cc
          recovery_c.cc runtime_calls.cc
  USES headroom_pool)

if(HEADROOM_HAS_CUDA)
  target_sources(headroom_backend PRIVATE
    backend/cuda/context.cc
    backend/cuda/cuda_backend.cc
    backend/cuda/cuda_memory.cc
    backend/cuda/cuda_streams.cc
    backend/cuda/driver.cc)
  # Older toolkits lack NVTX's memory extension.
  find_file(HEADROOM_NVTX_MEMORY nvtx3/nvToolsExtMem.h ${CUDAToolkit_INCLUDE_DIRS})
  if(HEADROOM_NVTX_MEMORY)
    target_sources(headroom_backend PRIVATE backend/cuda/nvtx_annotator.cc)
    set_source_files_properties(backend/cuda/cuda_backend.cc PROPERTIES
      COMPILE_DEFINITIONS HEADROOM_HAS_NVTX)
  endif()
  target_include_directories(headroom_backend SYSTEM PRIVATE
    ${CUDAToolkit_INCLUDE_DIRS})
else()
  target_sources(headroom_backend PRIVATE backend/no_cuda.cc)
endif()

target_include_directories(headroom PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(headroom INTERFACE cxx_std_17)
target_link_libraries(headroom PUBLIC absl::status absl::statusor)

# The driver calls back when a graph dies, so the code must never be unloaded.
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_link_options(headroom PRIVATE
  LINKER:--version-script=${exports},-z,nodelete,-Bsymbolic-functions)
set_target_properties(headroom PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${exports})

add_subdirectory(interop)

install(TARGETS headroom EXPORT headroom)
