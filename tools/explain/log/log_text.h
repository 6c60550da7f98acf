// A log of any length, seen through a window of cleaned text.

#ifndef HEADROOM_TOOLS_EXPLAIN_LOG_LOG_TEXT_H_
#define HEADROOM_TOOLS_EXPLAIN_LOG_LOG_TEXT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "allocator/base/range.h"
#include "headroom/bytes.h"
#include "tools/explain/log/cleaner.h"
#include "tools/explain/log/phrase.h"

namespace headroom {

// Appends the next bytes of a log, or returns false at its end.
using ByteSource = absl::FunctionRef<bool(std::string&)>;

// The position only moves forward. Views and matches last until it does.
class LogText {
 public:
  // How far a reader can see in each direction.
  static constexpr size_t kReach = 32 * kKiB;

  // The log is `head`, then whatever `source` gives.
  LogText(std::string head, ByteSource source)
      : source_(source), raw_(std::move(head)) {}

  // Moves to the start of the next match, however far, and returns its text.
  std::optional<absl::string_view> Seek(Phrase phrase);
  // For reading a list: moves past the next match within reach, unless there is
  // none or it has the group `end`.
  std::optional<Match> NextUnless(Phrase phrase, int end);

  // Counted from the start of the cleaned text.
  uint64_t position() const { return forgotten_ + position_; }
  void SkipTo(uint64_t target) { position_ += ExcessOver(target, position()); }

  absl::string_view Before(size_t bytes = kReach) const;
  absl::string_view After(size_t bytes = kReach) const;
  absl::string_view Around(size_t bytes) const;
  // The line at the position, or as much of it as a message could fill.
  absl::string_view Line() const;

 private:
  bool CanSeeAhead() const {
    return ended_ || position_ + kReach <= text_.size();
  }
  void Refill();

  ByteSource source_;
  LogCleaner cleaner_;
  std::string raw_;
  std::string text_;
  uint64_t forgotten_ = 0;
  size_t position_ = 0;  // In `text_`.
  bool ended_ = false;
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_LOG_LOG_TEXT_H_
