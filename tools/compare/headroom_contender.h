// Headroom itself, through its public interface on the dry backend.

#ifndef HEADROOM_TOOLS_COMPARE_HEADROOM_CONTENDER_H_
#define HEADROOM_TOOLS_COMPARE_HEADROOM_CONTENDER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "headroom/allocator.h"
#include "headroom/snapshot.h"
#include "headroom/tag.h"
#include "tools/compare/contender.h"
#include "tools/model/script.h"

namespace headroom {

// Any error but running out of memory throws std::runtime_error.
class HeadroomContender final : public Contender {
 public:
  // With no size, the device is boundless. `tags` has one for each of the
  // recording's owners, or else none.
  HeadroomContender(const Script& script, std::optional<uint64_t> device_bytes,
                    bool vmm, std::vector<Tag> tags = {});

  bool Allocate(const Script::Call& call) override;
  void Free(const Script::Call& call) override;

  Holdings holdings() const override;
  uint64_t LargestFreePiece() const override;
  DriverBill bill() const override;

  // With the latest failure, if there was one.
  Snapshot Dump() const;

 private:
  const Script& script_;
  std::unique_ptr<Allocator> allocator_;
  std::vector<Tag> tags_;
  std::vector<void*> blocks_;  // By slot.
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_COMPARE_HEADROOM_CONTENDER_H_
