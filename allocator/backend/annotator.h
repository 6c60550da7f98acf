// Tells a memory checker where the blocks inside the pool begin and end.

#ifndef HEADROOM_ALLOCATOR_BACKEND_ANNOTATOR_H_
#define HEADROOM_ALLOCATOR_BACKEND_ANNOTATOR_H_

#include <memory>

#include "allocator/base/range.h"

namespace headroom {

// Thread-safe. The base class tells nobody.
class Annotator {
 public:
  virtual ~Annotator() = default;

  // Addresses of the pool that gain or lose their memory.
  virtual void OnMap(Range /*range*/) {}
  virtual void OnUnmap(Range /*range*/) {}
  // Blocks, at their requested size.
  virtual void OnAllocate(Range /*block*/) {}
  virtual void OnFree(Range /*block*/) {}
};

// For host memory. Does nothing in a program built without AddressSanitizer.
std::unique_ptr<Annotator> NewAsanAnnotator();
// For device memory under compute-sanitizer. It takes each mapped range for a
// heap, which must be one accessible allocation and hold its blocks whole, so
// it needs fixed regions. Needs the CUDA Toolkit to build.
std::unique_ptr<Annotator> NewNvtxAnnotator();

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_BACKEND_ANNOTATOR_H_
