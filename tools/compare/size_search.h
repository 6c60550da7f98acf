// Finds the device sizes on which an allocator completes a script.

#ifndef HEADROOM_TOOLS_COMPARE_SIZE_SEARCH_H_
#define HEADROOM_TOOLS_COMPARE_SIZE_SEARCH_H_

#include <cstdint>

#include "absl/container/btree_map.h"
#include "allocator/base/range.h"
#include "headroom/bytes.h"
#include "tools/compare/contender.h"
#include "tools/model/script.h"

namespace headroom {

// A larger device can fail where a smaller one completes, because its size
// changes where blocks go. So the search samples both sides of the boundary
// that it finds, and its answers are the best of a sample, not a proof.
class SizeSearch {
 public:
  static constexpr uint64_t kStep = 2 * kMiB;
  // The largest peak that leaves room to search above it.
  static constexpr uint64_t kMaxPeak = kMaxBytes / 16;

  // Bisects for one boundary. The script must have calls, and a peak of at most
  // kMaxPeak. Throws std::runtime_error if no device will do.
  SizeSearch(const Script& script, ContenderFactory make);

  // Plays the script unless that size has been tried.
  bool Completes(uint64_t bytes);
  // Tries sizes between the peak and the smallest so far.
  void SearchDownwards();
  // Goes on up until it has completed at every size tried over a further 25%.
  void SearchUpwards();
  // Tries a size, and searches on from it if it contradicts the answers.
  void Include(uint64_t bytes);

  // The next size down fails.
  uint64_t smallest() const;
  // No size tried from here up has failed.
  uint64_t held_from() const;
  const absl::btree_map<uint64_t, bool>& tried() const { return tried_; }

 private:
  bool WastesLittle() const;
  void Bisect(uint64_t fails, uint64_t completes);
  void SettleSmallest();

  const Script& script_;
  ContenderFactory make_;
  absl::btree_map<uint64_t, bool> tried_;
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_COMPARE_SIZE_SEARCH_H_
