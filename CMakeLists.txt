cmake_minimum_required(VERSION 3.22)
project(headroom VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A CUDA caching allocator with recoverable out-of-memory")

# As a dependency, Headroom builds only its library.
option(HEADROOM_BUILD_TOOLS "Build the headroom command" ${PROJECT_IS_TOP_LEVEL})
option(HEADROOM_BUILD_TESTS "Build tests, benchmarks and examples" OFF)
option(HEADROOM_CUDA "Use the CUDA Toolkit if there is one" ON)
option(HEADROOM_WERROR "Treat warnings as errors" OFF)
set(HEADROOM_SANITIZE "" CACHE STRING "A value for -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/compile_options.cmake)
include(cmake/layers.cmake)

find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/writer.h REQUIRED)
include_directories(SYSTEM ${RAPIDJSON_INCLUDE_DIR})
include(cmake/cuda.cmake)

add_subdirectory(allocator)
if(HEADROOM_BUILD_TOOLS OR HEADROOM_BUILD_TESTS)
  add_subdirectory(kernels)
  add_subdirectory(tools)
endif()
if(HEADROOM_BUILD_TESTS)
  include(cmake/testing.cmake)
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
include(cmake/install.cmake)
