# The page becomes a string literal, so that the command needs no files.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
file(READ page.html html)
file(CONFIGURE OUTPUT page.html.inc CONTENT [[R"html(@html@)html"]] @ONLY)

add_library(headroom_compare STATIC
  comparison.cc
  expandable_segments.cc
  headroom_contender.cc
  job.cc
  page.cc
  peers/best_fit_heap.cc
  peers/cub.cc
  peers/pytorch.cc
  peers/pytorch_expandable.cc
  peers/rmm_pool.cc
  peers/tensorflow_bfc.cc
  size_search.cc
  text.cc
  trial.cc)
target_include_directories(headroom_compare PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(headroom_compare
  PUBLIC headroom_model nlohmann_json::nlohmann_json
  PRIVATE Threads::Threads)

target_sources(headroom_command PRIVATE compare_command.cc)
target_link_libraries(headroom_command PRIVATE headroom_compare)
