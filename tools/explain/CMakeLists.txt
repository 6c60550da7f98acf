find_package(PkgConfig REQUIRED)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET GLOBAL re2)
pkg_check_modules(PLAYBOOK REQUIRED IMPORTED_TARGET GLOBAL tomlplusplus muparser)

# The page and the playbook become string literals, so that the command needs no
# files.
function(headroom_read variable folder)
  list(TRANSFORM ARGN PREPEND ${folder}/ OUTPUT_VARIABLE paths)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  set(joined "")
  foreach(path IN LISTS paths)
    file(READ ${path} text)
    string(APPEND joined "${text}")
  endforeach()
  set(${variable} "${joined}" PARENT_SCOPE)
endfunction()
headroom_read(style page page.css)
headroom_read(script page elements.js memory.js layout.js series.js events.js
              zoom_view.js address_map.js timeline.js explorer.js page.js)
headroom_read(html page page.html)
string(CONFIGURE "${html}" html @ONLY)
file(CONFIGURE OUTPUT page.html.inc CONTENT [[R"html(@html@)html"]] @ONLY)
headroom_read(toml playbook playbook.toml)
file(CONFIGURE OUTPUT playbook.toml.inc CONTENT [[R"toml(@toml@)toml"]] @ONLY)

add_library(headroom_explain STATIC
  advice.cc
  blockers.cc
  diff.cc
  events/leaks.cc
  events/phases.cc
  events/sites.cc
  events/steps.cc
  events/story.cc
  events/story_advice.cc
  explanation.cc
  headroom_dump.cc
  incident.cc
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
  page/page_data.cc
  page/spans.cc
  playbook/consult.cc
  playbook/formula.cc
  playbook/playbook.cc
  playbook/recognize.cc
  recorded_incident.cc
  size_names.cc
  text.cc)
target_include_directories(headroom_explain PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(headroom_explain
  PUBLIC headroom_model absl::btree
  PRIVATE headroom_compare PkgConfig::RE2 PkgConfig::PLAYBOOK nlohmann_json::nlohmann_json)

target_sources(headroom_command PRIVATE explain_command.cc)
target_link_libraries(headroom_command PRIVATE headroom_explain)
