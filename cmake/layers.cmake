# Makes the layers real. A target sees the headers of its own folder and of the
# layers that it links, and no others, so a wrong include does not compile.

# Stops the targets of this folder from seeing the whole source tree.
function(headroom_hide_source_tree)
  get_directory_property(folders INCLUDE_DIRECTORIES)
  list(REMOVE_ITEM folders ${PROJECT_SOURCE_DIR})
  set_directory_properties(PROPERTIES INCLUDE_DIRECTORIES "${folders}")
endfunction()

# headroom_expose(TARGET PUBLIC|INTERFACE FOLDER)
function(headroom_expose target scope folder)
  set(root ${PROJECT_BINARY_DIR}/layers/${target})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} ${scope}
    ${root} ${PROJECT_SOURCE_DIR}/include)
endfunction()

# headroom_add_layer(NAME SOURCES ... [USES ...]), for allocator/NAME.
function(headroom_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  list(TRANSFORM arg_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/allocator/${name}/)
  add_library(headroom_${name} OBJECT ${arg_SOURCES})
  headroom_expose(headroom_${name} PUBLIC allocator/${name})
  target_link_libraries(headroom_${name} PUBLIC ${arg_USES})
  target_link_libraries(headroom PRIVATE headroom_${name})
endfunction()
