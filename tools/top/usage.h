// A job's memory now, kept up to date from its trace.

#ifndef HEADROOM_TOOLS_TOP_USAGE_H_
#define HEADROOM_TOOLS_TOP_USAGE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "allocator/base/range.h"
#include "headroom/out_of_memory.h"
#include "tools/model/read/rmm_csv.h"

namespace headroom {

// Unlike a Recording it forgets a block once that is freed, so it can follow a
// job for weeks.
class Usage {
 public:
  struct Failure {
    uint64_t requested = 0;
    uint64_t in_use = 0;
    std::string owner;
  };

  void Add(const RmmCsv::Row& row);

  uint64_t events() const { return events_; }
  uint64_t in_use() const { return in_use_; }
  uint64_t peak() const { return peak_; }
  uint64_t failures() const { return failures_; }
  const std::optional<Failure>& last_failure() const { return last_failure_; }
  std::vector<OwnerUsage> LargestOwners(size_t count) const;

 private:
  struct Block {
    uint64_t bytes = 0;
    OwnerUsage* owner = nullptr;
  };

  void Free(Address address);

  absl::flat_hash_map<Address, Block> live_;
  absl::node_hash_map<std::string, OwnerUsage> owners_;
  uint64_t events_ = 0;
  uint64_t in_use_ = 0;
  uint64_t peak_ = 0;
  uint64_t failures_ = 0;
  std::optional<Failure> last_failure_;
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_TOP_USAGE_H_
