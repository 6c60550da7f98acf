// Unwinding takes microseconds, so each thread remembers where on its stack the
// return addresses of an earlier call lay. If they are all there again, so is
// that call stack.

#include "allocator/pool/call_stack.h"

#include <unwind.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/base/attributes.h"
#include "allocator/base/per_thread.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/pool/owners.h"

namespace headroom {
namespace {

struct KnownStack {
  // Innermost first: a frame that matches shows that the next slot exists.
  ABSL_ATTRIBUTE_NO_SANITIZE_ADDRESS ABSL_ATTRIBUTE_NO_SANITIZE_THREAD bool
  IsCurrent() const {
    for (size_t i = 0; i < depth; ++i) {
      if (*slots[i] != frames[i]) return false;
    }
    return true;
  }

  const void* base = nullptr;
  OwnerId tag = 0;
  OwnerId owner = 0;
  size_t depth = 0;
  Frames frames{};
  std::array<void* const*, std::tuple_size_v<Frames>> slots{};
};

// Several stacks may share a call site and a depth, so each set holds a few.
struct StackCache {
  static constexpr size_t kWays = 4;
  std::array<std::array<KnownStack, kWays>, 64> sets;
  size_t evictions = 0;
};

_Unwind_Reason_Code AddFrame(_Unwind_Context* context, void* argument) {
  KnownStack& stack = *static_cast<KnownStack*>(argument);
  const Address top = _Unwind_GetCFA(context);
  if (top <= ToAddress(stack.base)) return _URC_NO_REASON;
  if (_Unwind_GetIP(context) == 0) return _URC_END_OF_STACK;
  // Where a call pushes its return address. On a processor that keeps it
  // elsewhere, the stack never looks current and is unwound every time.
  stack.slots[stack.depth] = static_cast<void* const*>(ToPointer(top)) - 1;
  stack.frames[stack.depth] = ToPointer(_Unwind_GetIP(context));
  return ++stack.depth < stack.frames.size() ? _URC_NO_REASON
                                             : _URC_END_OF_STACK;
}

}  // namespace

[[gnu::noinline]] OwnerId CallStackOwner(const void* call_site) {
  const void* base = __builtin_frame_address(0);
  auto& cache = PerThread<StackCache>();
  const uint64_t key =
      ToAddress(call_site) + 31 * ToAddress(base) + current_tag;
  auto& set = cache.sets[key * 0x9e3779b97f4a7c15 >> 58];
  for (const KnownStack& known : set) {
    if (known.base == base && known.tag == current_tag && known.IsCurrent()) {
      return known.owner;
    }
  }
  KnownStack& fresh = set[cache.evictions++ % StackCache::kWays];
  fresh = {.base = base, .tag = current_tag};
  _Unwind_Backtrace(AddFrame, &fresh);
  fresh.owner = InternStack(current_tag, fresh.frames);
  return fresh.owner;
}

}  // namespace headroom
