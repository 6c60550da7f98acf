// An allocator on a device of some size, with addresses but no memory.

#ifndef HEADROOM_TOOLS_COMPARE_CONTENDER_H_
#define HEADROOM_TOOLS_COMPARE_CONTENDER_H_

#include <cstdint>
#include <memory>

#include "tools/model/script.h"

namespace headroom {

// What memory has cost so far.
struct DriverBill {
  double microseconds = 0;        // Host time, at published prices.
  uint64_t synchronizations = 0;  // Times the host waited for the device.
};

class Contender {
 public:
  struct Holdings {
    uint64_t reserved = 0;   // Taken from the device.
    uint64_t in_blocks = 0;  // Of that, in live blocks after rounding.
  };

  Contender() = default;
  Contender(const Contender&) = delete;
  Contender& operator=(const Contender&) = delete;
  virtual ~Contender() = default;

  // Returns false if it is out of memory. Work on every stream finishes at
  // once.
  virtual bool Allocate(const Script::Call& call) = 0;
  virtual void Free(const Script::Call& call) = 0;

  virtual Holdings holdings() const = 0;
  virtual uint64_t LargestFreePiece() const = 0;
  virtual DriverBill bill() const = 0;
};

using ContenderFactory = std::unique_ptr<Contender> (*)(const Script& script,
                                                        uint64_t device_bytes);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_COMPARE_CONTENDER_H_
