// How the readers of text take their input, so that it never has to fit in
// memory.

#ifndef HEADROOM_TOOLS_MODEL_READ_BLOCK_READER_H_
#define HEADROOM_TOOLS_MODEL_READ_BLOCK_READER_H_

#include <string>

#include "absl/functional/function_ref.h"

namespace headroom {

// Appends some more of the input to `text`. Returns false at the end.
using BlockReader = absl::FunctionRef<bool(std::string& text)>;

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_READ_BLOCK_READER_H_
