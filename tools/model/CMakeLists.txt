find_package(ZLIB REQUIRED)

add_library(headroom_model STATIC
  history.cc
  input_file.cc
  output_file.cc
  owner_name.cc
  read/csv_table.cc
  read/csv_trace.cc
  read/document.cc
  read/json.cc
  read/pickle.cc
  read/profiler_trace.cc
  read/rmm_csv.cc
  read/torch_snapshot.cc
  read_recording.cc
  recording_builder.cc
  script.cc)
target_link_libraries(headroom_model
  PUBLIC headroom absl::btree absl::flat_hash_map absl::str_format
  PRIVATE ZLIB::ZLIB)
