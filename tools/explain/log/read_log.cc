#include "tools/explain/log/read_log.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "tools/explain/incident.h"
#include "tools/explain/log/background.h"
#include "tools/explain/log/log_text.h"
#include "tools/explain/log/phrase.h"
#include "tools/explain/log/signatures.h"
#include "tools/explain/playbook/recognize.h"

namespace headroom {
namespace {

// Words that each failure with figures has exactly once.
constexpr char kAnotherFailure[] =
    R"(memory\. Tried to allocate|\(rounded to|\(allocated so far|\]\[FAILURE)"
    R"(|Out of memory \([a-z_]+\):|requested buffer of size)";

// A program that handles a failure says so within a few lines.
constexpr size_t kRecoveryReach = 1000;

// Only a better message can change the answer, so the search leaves out the
// rest. That keeps a log of a million repeats as quick as any other.
Phrase WorthSeeking(Rank best) {
  std::string phrase = Background::Sentences();
  for (const Signature& signature : Signatures()) {
    if (signature.rank > best) absl::StrAppend(&phrase, "|", signature.words);
  }
  if (best == Rank::kFigures) absl::StrAppend(&phrase, "|", kAnotherFailure);
  return phrase.c_str();
}

// If the program goes on to say that it carried on: how far ahead that ends.
std::optional<size_t> RecoveryAhead(const LogText& log) {
  const absl::string_view ahead = log.After(kRecoveryReach);
  const std::optional<Match> recovery = Recoveries().Locate(
      {log.Line().data(),
       static_cast<size_t>(ahead.end() - log.Line().data())});
  if (!recovery) return std::nullopt;
  const size_t end =
      std::max<ptrdiff_t>(recovery->whole().end() - ahead.begin(), 1);
  return std::min(ahead.find('\n', end), ahead.size());
}

class LogReader {
 public:
  LogReader(std::string head, ByteSource source)
      : log_(std::move(head), source) {}

  std::optional<Incident> Read() && {
    while (const std::optional<absl::string_view> words = log_.Seek(sought_)) {
      const uint64_t start = log_.position();
      log_.SkipTo(start + TakeIn(words->size()));
    }
    return std::move(*this).Conclude();
  }

 private:
  // Returns how much of the log it has dealt with.
  size_t TakeIn(size_t words) {
    if (background_.Notice(log_)) return words;
    if (best_ == Rank::kFigures) {
      ++later_failures_;
      return words;
    }
    const std::optional<size_t> recovery = RecoveryAhead(log_);
    if (recovery && best_ >= Rank::kWarning) return *recovery;
    for (const Signature& signature : Signatures()) {
      if (signature.rank <= best_ ||
          !Phrase(signature.words.c_str()).Begins(log_.After())) {
        continue;
      }
      Adopt(signature, recovery.has_value());
      // A better message can begin inside this one.
      return recovery.value_or(best_ == Rank::kFigures ? words : 1);
    }
    return words;
  }

  void Adopt(const Signature& signature, bool recovered) {
    excerpt_ = {absl::StrCat(log_.Before(), log_.After(4 * kRecoveryReach)),
                log_.Before().size()};
    incident_ = signature.read(log_);
    best_ = signature.rank;
    if (recovered && incident_->failed && !incident_->look_alike) {
      incident_->look_alike = LookAlike::kWarningOnly;
      best_ = Rank::kWarning;
    }
    sought_ = WorthSeeking(best_);
  }

  std::optional<Incident> Conclude() && {
    // A refusal explains a library that cannot start, but a warning excuses it.
    if ((best_ < Rank::kWarning || best_ == Rank::kLibraryStart) &&
        background_.DriverRefusal()) {
      incident_ = background_.DriverRefusal();
    }
    if (!incident_) return std::nullopt;
    background_.AddTo(*incident_);
    Recognize(excerpt_, *incident_);
    if (later_failures_ > 0) {
      incident_->notes.push_back(absl::StrFormat(
          "This is the first of %d failure messages.", later_failures_ + 1));
    }
    return std::move(incident_);
  }

  LogText log_;
  Background background_;
  std::optional<Incident> incident_;
  Excerpt excerpt_;
  Rank best_ = Rank::kNothing;
  Phrase sought_ = WorthSeeking(best_);
  uint64_t later_failures_ = 0;
};

}  // namespace

std::optional<Incident> ReadLog(std::string head, ByteSource source) {
  return LogReader(std::move(head), source).Read();
}

}  // namespace headroom
