// Reads the two kinds of CSV: RMM's log, and minimalloc's list of buffers.

#ifndef HEADROOM_TOOLS_MODEL_READ_CSV_TRACE_H_
#define HEADROOM_TOOLS_MODEL_READ_CSV_TRACE_H_

#include <string>

#include "absl/strings/string_view.h"
#include "tools/model/read/block_reader.h"
#include "tools/model/recording.h"

namespace headroom {

// Whether one of their headers is among the first lines.
bool StartsCsvTrace(absl::string_view head);

// Throws std::invalid_argument at a fault, and names its line.
Recording ReadCsvTrace(std::string head, BlockReader read_block);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_READ_CSV_TRACE_H_
