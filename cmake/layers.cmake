# Makes the layers real. A target sees the headers of its own folder and of the
# layers that it links, and no others, so a wrong include does not compile.

# headroom_expose(TARGET FOLDER)
function(headroom_expose target folder)
  set(root ${PROJECT_BINARY_DIR}/layers/${target})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${root} ${PROJECT_SOURCE_DIR}/include)
endfunction()

# headroom_add_layer(NAME SOURCES ... [USES ...]), for allocator/NAME.
function(headroom_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  list(TRANSFORM arg_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/allocator/${name}/)
  add_library(headroom_${name} OBJECT ${arg_SOURCES})
  headroom_expose(headroom_${name} allocator/${name})
  target_link_libraries(headroom_${name} PUBLIC ${arg_USES})
  target_link_libraries(headroom PRIVATE $<BUILD_INTERFACE:headroom_${name}>)
endfunction()
