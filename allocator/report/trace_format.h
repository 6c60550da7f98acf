// The lines of a trace: RMM's CSV log, with a column of owners at the end. RMM
// finds columns by name, and so passes over that one.

#ifndef HEADROOM_ALLOCATOR_REPORT_TRACE_FORMAT_H_
#define HEADROOM_ALLOCATOR_REPORT_TRACE_FORMAT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "allocator/base/range.h"

namespace headroom {

inline constexpr char kTraceHeader[] =
    "Thread,Time,Action,Pointer,Size,Stream,Owner\n";

enum class TraceAction { kAllocate, kFree, kFailure };

// From the comma after the time to the one before the owner.
inline void AppendTraceFields(TraceAction action, Range block, uint64_t stream,
                              std::string& out) {
  constexpr std::array kActions = {",allocate,0x", ",free,0x",
                                   ",allocate failure,0x"};
  absl::StrAppend(&out, kActions[static_cast<size_t>(action)],
                  absl::Hex(block.address), ",", block.size, ",0x",
                  absl::Hex(stream), ",");
}

inline std::string TraceEnding(absl::string_view owner) {
  // Even with every byte doubled, the line stays within what readers take.
  constexpr size_t kLongestOwner = 1900;
  if (owner.empty()) return "\n";
  return absl::StrCat(
      "\"",
      absl::StrReplaceAll(owner.substr(0, kLongestOwner),
                          {{"\"", "\"\""}, {"\n", " "}, {"\r", " "}}),
      "\"\n");
}

// Finishes a line of which `out` has the thread and the time.
inline void AppendTraceEvent(TraceAction action, Range block, uint64_t stream,
                             absl::string_view owner, std::string& out) {
  AppendTraceFields(action, block, stream, out);
  out += TraceEnding(owner);
}

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_REPORT_TRACE_FORMAT_H_
