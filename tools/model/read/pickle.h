// Python's pickle format, as far as it is plain data.

#ifndef HEADROOM_TOOLS_MODEL_READ_PICKLE_H_
#define HEADROOM_TOOLS_MODEL_READ_PICKLE_H_

#include "absl/strings/string_view.h"
#include "tools/model/read/document.h"

namespace headroom {

// Reads protocols 2 to 5, and throws std::invalid_argument at a fault. It has
// no way to import or call anything, and refuses a pickle that asks to. Numbers
// other than counts come out as nothing.
Document ParsePickle(absl::string_view bytes);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_READ_PICKLE_H_
