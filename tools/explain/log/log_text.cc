#include "tools/explain/log/log_text.h"

#include <algorithm>
#include <cstddef>
#include <optional>

#include "absl/strings/string_view.h"
#include "allocator/base/range.h"
#include "tools/explain/log/phrase.h"

namespace headroom {
namespace {

// The most of a match that can lie in the window before its end arrives.
constexpr size_t kLongestPhrase = 1024;
constexpr size_t kLongestLine = 400;

}  // namespace

std::optional<absl::string_view> LogText::Seek(Phrase phrase) {
  for (;; Refill()) {
    const std::optional<Match> match =
        phrase.Locate(After(absl::string_view::npos));
    if (match) {
      position_ = match->whole().data() - text_.data();
      if (CanSeeAhead()) return match->whole();
    } else if (ended_) {
      return std::nullopt;
    } else {
      position_ = std::max(position_, ExcessOver(text_.size(), kLongestPhrase));
    }
  }
}

std::optional<Match> LogText::NextUnless(Phrase phrase, int end) {
  while (!CanSeeAhead()) Refill();
  absl::string_view rest = After();
  std::optional<Match> match = phrase.Consume(rest);
  if (!match || match->Has(end)) return std::nullopt;
  position_ = rest.data() - text_.data();
  return match;
}

absl::string_view LogText::Before(size_t bytes) const {
  bytes = std::min(bytes, position_);
  return absl::string_view(text_).substr(position_ - bytes, bytes);
}

absl::string_view LogText::After(size_t bytes) const {
  return absl::string_view(text_).substr(position_, bytes);
}

absl::string_view LogText::Around(size_t bytes) const {
  const absl::string_view before = Before(bytes);
  return {before.data(), before.size() + After(bytes).size()};
}

absl::string_view LogText::Line() const {
  absl::string_view before = Before(kLongestLine);
  before.remove_prefix(before.rfind('\n') + 1);
  absl::string_view after = After(kLongestLine);
  after = after.substr(0, after.find('\n'));
  return {before.data(), before.size() + after.size()};
}

void LogText::Refill() {
  const size_t forgotten = ExcessOver(position_, kReach);
  text_.erase(0, forgotten);
  forgotten_ += forgotten;
  ended_ = !source_(raw_);
  cleaner_.Clean(raw_, ended_, text_);
  // Cleaning can take back the spaces that ended a line.
  position_ = std::min(position_ - forgotten, text_.size());
}

}  // namespace headroom
