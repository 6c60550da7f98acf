// Runs a program so that, to a shell or a scheduler, this process is it.

#ifndef HEADROOM_TOOLS_RUN_CHILD_H_
#define HEADROOM_TOOLS_RUN_CHILD_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace headroom {

// Passes signals on until the program ends, and returns its wait status. They
// stay blocked afterwards, so that a second Ctrl-C cannot cut a report short.
// If this process is killed, so is the program.
absl::StatusOr<int> RunChild(std::vector<std::string> words);

// Dies of the signal that killed the program, or else returns its exit code.
int EndLikeChild(int wait_status);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_RUN_CHILD_H_
