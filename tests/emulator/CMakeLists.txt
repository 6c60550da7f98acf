# The emulated GPU: the fake driver with real memory, and .cu files built by the
# host's compiler. `./dev emulate` runs the tests below.

find_package(Boost CONFIG REQUIRED COMPONENTS context)
find_package(OpenBLAS CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_library(emulator STATIC cublas.cc grid.cc)
target_include_directories(emulator BEFORE INTERFACE include)
target_include_directories(emulator SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
target_compile_definitions(emulator INTERFACE HEADROOM_HAS_CUDA)
target_compile_options(emulator INTERFACE
  -Wno-unknown-pragmas -fno-strict-aliasing)
target_link_libraries(emulator
  PUBLIC fake_runtime_static
  PRIVATE Boost::context OpenMP::OpenMP_CXX ${OpenBLAS_LIBRARIES})

add_custom_target(emulated_programs)
add_dependencies(emulated_programs kernels_test demo_test)

# Builds .cu files as C++, in this folder only.
function(emulate target)
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  target_sources(${target} PRIVATE ${ARGN})
  target_link_libraries(${target} PRIVATE emulator headroom)
  add_dependencies(emulated_programs ${target})
endfunction()

set(kernels ${PROJECT_SOURCE_DIR}/kernels/cuda)
add_library(emulated_device OBJECT)
emulate(emulated_device ${kernels}/cuda_device.cu)

# Modules are loaded from beside libheadroom, so each build of the kernels gets a
# folder with links to the rest. Sets `environment` to what selects that folder.
function(add_emulated_kernels name channel_sums)
  set(folder ${PROJECT_BINARY_DIR}/emulator/${name})
  add_library(${name}_kernels MODULE EXCLUDE_FROM_ALL
    $<TARGET_OBJECTS:emulated_device>)
  emulate(${name}_kernels ${channel_sums})
  set_target_properties(${name}_kernels PROPERTIES
    OUTPUT_NAME headroom_kernels_cuda LIBRARY_OUTPUT_DIRECTORY ${folder})
  # The emulator's threads outlive any use of the module.
  target_link_options(${name}_kernels PRIVATE LINKER:-z,nodelete)
  add_custom_command(TARGET ${name}_kernels POST_BUILD
    COMMAND ln -sf $<TARGET_SONAME_FILE:headroom> $<TARGET_SONAME_FILE:fake_cuda>
            ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libheadroom_demo.so ${folder})
  set(environment FAKE_CUDA=emulate LD_LIBRARY_PATH=${folder} PARENT_SCOPE)
endfunction()

function(add_emulated_test name program filter)
  add_test(NAME ${name} CONFIGURATIONS emulated
           COMMAND ${program} --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES
    LABELS emulated TIMEOUT 900 ENVIRONMENT "${environment}"
    FAIL_REGULAR_EXPRESSION "SKIPPED|PASSED  . 0 tests")
endfunction()

add_emulated_kernels(gpu ${kernels}/channel_sums.cu)
add_emulated_test(emulated_kernels kernels_test *Gpu*-*2To31*)
add_emulated_test(emulated_large_tensors kernels_test *2To31*Gpu*)
add_emulated_test(emulated_demo demo_test *Gpu*)

foreach(program driver_test driver_on_headroom_test)
  add_executable(emulated_${program} EXCLUDE_FROM_ALL)
  emulate(emulated_${program} ${PROJECT_SOURCE_DIR}/tests/driver/driver_test.cu)
  target_link_libraries(emulated_${program} PRIVATE GTest::gmock_main)
endforeach()
target_link_libraries(emulated_driver_on_headroom_test PRIVATE
  headroom::cuda_malloc)
add_emulated_test(emulated_driver emulated_driver_test *Gpu*)
# The replacement's cudaFree waits for the whole device, which spoils a capture.
add_emulated_test(emulated_driver_on_headroom emulated_driver_on_headroom_test
                  *RuntimeGpu*-*RelaxedCapture*)

# Shows that emulation can fail: with `code` replaced, a kernel test must.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${kernels}/channel_sums.cu)
function(add_mutant name code replacement)
  file(READ ${kernels}/channel_sums.cu original)
  string(REPLACE "${code}" "${replacement}" mutated "${original}")
  if(mutated STREQUAL original)
    message(FATAL_ERROR "channel_sums.cu no longer has: ${code}")
  endif()
  file(CONFIGURE OUTPUT ${name}.cu CONTENT "${mutated}" @ONLY)
  add_emulated_kernels(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu)
  add_test(NAME emulated_${name} CONFIGURATIONS emulated
    COMMAND sh -c "$<TARGET_FILE:kernels_test> --gtest_filter=*OddShapes*Gpu || true")
  set_tests_properties(emulated_${name} PROPERTIES
    LABELS emulated ENVIRONMENT "${environment}"
    PASS_REGULAR_EXPRESSION "Expected equality|CUDA contract breach")
endfunction()

add_mutant(without_a_barrier "__syncthreads();  // Every warp" "//")
add_mutant(without_a_reuse_barrier "__syncthreads();  // The next reduction" "//")
add_mutant(without_a_bounds_check "column < strip.tail" "true")
