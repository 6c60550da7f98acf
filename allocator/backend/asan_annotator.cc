// Poisons whatever is not inside a live block.

#include <cstddef>
#include <memory>

#include "allocator/backend/annotator.h"
#include "allocator/base/range.h"

// Weak, so that the same library serves programs with and without the runtime.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __asan_poison_memory_region(
    const volatile void*, size_t);
[[gnu::weak, gnu::visibility("default")]] void __asan_unpoison_memory_region(
    const volatile void*, size_t);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace headroom {
namespace {

class AsanAnnotator final : public Annotator {
 public:
  void OnMap(Range range) override { OnFree(range); }
  void OnUnmap(Range range) override { OnAllocate(range); }
  void OnAllocate(Range block) override {
    __asan_unpoison_memory_region(ToPointer(block.address), block.size);
  }
  void OnFree(Range block) override {
    __asan_poison_memory_region(ToPointer(block.address),
                                RoundUp(block.size, kQuantum));
  }
};

}  // namespace

std::unique_ptr<Annotator> NewAsanAnnotator() {
  if (__asan_poison_memory_region == nullptr) {
    return std::make_unique<Annotator>();
  }
  return std::make_unique<AsanAnnotator>();
}

}  // namespace headroom
