find_package(PkgConfig REQUIRED)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET GLOBAL re2)

# The page's files become one string literal, so that the command needs none.
function(headroom_read_page variable)
  list(TRANSFORM ARGN PREPEND page/ OUTPUT_VARIABLE paths)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  set(joined "")
  foreach(path IN LISTS paths)
    file(READ ${path} text)
    string(APPEND joined "${text}")
  endforeach()
  set(${variable} "${joined}" PARENT_SCOPE)
endfunction()
headroom_read_page(style page.css)
headroom_read_page(script elements.js zoom_view.js address_map.js timeline.js
                   page.js)
headroom_read_page(html page.html)
string(CONFIGURE "${html}" html @ONLY)
file(CONFIGURE OUTPUT page.html.inc CONTENT [[R"html(@html@)html"]] @ONLY)

add_library(headroom_explain STATIC
  advice.cc
  blockers.cc
  diff.cc
  explanation.cc
  headroom_dump.cc
  json.cc
  load.cc
  log/background.cc
  log/bfc_chunks.cc
  log/cleaner.cc
  log/headroom.cc
  log/libraries.cc
  log/log_text.cc
  log/phrase.cc
  log/plain_errors.cc
  log/pytorch.cc
  log/read_log.cc
  log/signatures.cc
  log/tensorflow.cc
  log/xla.cc
  look_alikes.cc
  page/page.cc
  recorded_incident.cc
  remedies.cc
  size_names.cc
  text.cc)
target_include_directories(headroom_explain PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(headroom_explain
  PUBLIC headroom_model absl::btree
  PRIVATE PkgConfig::RE2 nlohmann_json::nlohmann_json)

target_sources(headroom_command PRIVATE explain_command.cc)
target_link_libraries(headroom_command PRIVATE headroom_explain)
