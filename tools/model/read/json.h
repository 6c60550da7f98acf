// JSON as a Document, with the events of a Chrome trace streamed past it.

#ifndef HEADROOM_TOOLS_MODEL_READ_JSON_H_
#define HEADROOM_TOOLS_MODEL_READ_JSON_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "tools/model/read/block_reader.h"
#include "tools/model/read/document.h"

namespace headroom {

struct JsonFile {
  Document document;  // All but the trace events.
  bool has_trace_events = false;
  bool cut_short = false;  // Among those events, so the document has no root.
};

using TraceEventVisitor = absl::FunctionRef<void(const Document& event)>;

// Each item of "traceEvents", or of a bare list of such events, goes to `visit`
// and is then forgotten. Throws std::invalid_argument at a fault.
JsonFile ParseJson(std::string head, BlockReader read_block,
                   TraceEventVisitor visit);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_READ_JSON_H_
