#include "headroom/diagnosis.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "allocator/base/range.h"
#include "allocator/report/arithmetic.h"
#include "headroom/bytes.h"

namespace headroom {
namespace {

constexpr std::array kCauseNames = {
    "not_oom",       "request_too_large", "capped",       "held_by_others",
    "fragmentation", "exhausted",         "undetermined", "pending_work",
    "graphs",        "part_used_pages",   "injected",     "refused_with_room"};

// How far a sum of figures near `bytes` can be from the truth: logs print three
// digits, and allocators and drivers round a request up.
uint64_t Leeway(uint64_t bytes) { return bytes / 100 + 64 * kMiB; }

bool DeviceHadRoom(const MemoryFigures& f, uint64_t requested) {
  // Under a budget, the device's free memory is not the allocator's to take.
  return !f.budget && f.device_free > Sum(requested, Leeway(requested));
}

std::optional<Diagnosis> DiagnoseSize(const MemoryFigures& f,
                                      uint64_t requested) {
  const std::optional<uint64_t> whole = f.capacity ? f.capacity : f.budget;
  if (requested <= whole.value_or(kMaxBytes)) return std::nullopt;
  if (!whole) {
    return Diagnosis{Cause::kRequestTooLarge,
                     Sizes("$0 requested is more than any device", requested),
                     std::nullopt};
  }
  return Diagnosis{Cause::kRequestTooLarge,
                   absl::StrCat(Sizes("$0 requested is more than the whole $1 ",
                                      requested, *whole),
                                f.capacity ? "device" : "limit"),
                   Sum(requested, f.in_use.value_or(0)) - *whole};
}

std::optional<Diagnosis> DiagnoseCap(const MemoryFigures& f,
                                     uint64_t requested) {
  if (f.room_under_cap && requested > *f.room_under_cap) {
    return Diagnosis{Cause::kCapped,
                     Sizes("$0 requested with $1 left under the configured "
                           "limit",
                           requested, *f.room_under_cap),
                     requested - *f.room_under_cap};
  }
  const uint64_t reserved = f.reserved.value_or(f.in_use.value_or(0));
  if (!f.cap) return std::nullopt;
  const uint64_t needed = Sum(reserved, requested);
  const bool within_rounding =
      Sum(needed, Leeway(*f.cap)) > *f.cap && DeviceHadRoom(f, requested);
  if (needed <= *f.cap && !within_rounding) return std::nullopt;
  Diagnosis capped = {
      Cause::kCapped,
      absl::StrCat(Sizes("$0 requested + $1 held ", requested, reserved),
                   needed > *f.cap ? "exceeds" : "reaches",
                   Sizes(" the configured limit of $0", *f.cap)),
      std::nullopt};
  if (f.in_use) {
    capped.shortfall = ExcessOver(Sum(*f.in_use, requested), *f.cap);
  }
  return capped;
}

// The most that the allocator could have held.
std::optional<uint64_t> Reachable(const MemoryFigures& f) {
  if (f.budget) return f.budget;
  if (!f.reserved || !f.device_free) return std::nullopt;
  return std::min(Sum(*f.reserved, *f.device_free),
                  f.capacity.value_or(UINT64_MAX));
}

// The Windows driver goes on allocating in system RAM once the device is full.
std::optional<Diagnosis> DiagnoseSpill(const MemoryFigures& f,
                                       uint64_t requested) {
  if (!f.capacity || !f.reserved || f.in_use <= f.capacity) return std::nullopt;
  return Diagnosis{
      Cause::kExhausted,
      Sizes("$0 requested with $1 in use on a $2 device: the "
            "driver had already spilled $3 into system RAM",
            requested, *f.in_use, *f.capacity, *f.in_use - *f.capacity),
      Sum(*f.in_use, requested) - *f.capacity};
}

std::optional<Diagnosis> DiagnoseOthers(const MemoryFigures& f,
                                        uint64_t requested) {
  if (f.capacity && f.device_free && f.reserved) {
    const uint64_t others =
        ExcessOver(*f.capacity, Sum(*f.device_free, *f.reserved));
    const uint64_t available =
        ExcessOver(Reachable(f).value_or(0), f.in_use.value_or(*f.reserved));
    if (others > *f.capacity / 4 && requested <= Sum(available, others)) {
      return HeldByOthers(requested, others, *f.capacity, available);
    }
  }
  if (!f.growth_refused) return std::nullopt;
  return Diagnosis{Cause::kHeldByOthers,
                   Sizes("$0 requested; the allocator's limit left room, but "
                         "the driver had no more memory to give",
                         requested),
                   std::nullopt};
}

Diagnosis DiagnoseFreeBytes(const MemoryFigures& f, uint64_t requested) {
  const std::optional<uint64_t> reachable = Reachable(f);
  // The device's size can show that the bytes were lacking, but not that they
  // were there.
  const std::optional<uint64_t> bound = reachable ? reachable : f.capacity;
  if (f.in_use && bound && Sum(*f.in_use, requested) > *bound) {
    return Overflow(Cause::kExhausted, requested, *f.in_use, *bound,
                    "available");
  }
  if (!f.in_use || !reachable) {
    return {Cause::kUndetermined,
            Sizes("$0 requested; how much was free is not known", requested),
            std::nullopt};
  }
  return {Cause::kFragmentation,
          absl::StrCat(Sizes("$0 requested with $1 free, but ", requested,
                             *reachable - *f.in_use),
                       f.largest_free && *f.largest_free < requested
                           ? Sizes("the largest piece is $0", *f.largest_free)
                           : "not in one usable piece"),
          0};
}

}  // namespace

Diagnosis Diagnose(const MemoryFigures& figures) {
  if (!figures.requested) {
    return {Cause::kUndetermined, "the size of the request is not known",
            std::nullopt};
  }
  const uint64_t requested = *figures.requested;
  if (auto too_large = DiagnoseSize(figures, requested)) return *too_large;
  if (figures.unusable) return DiagnosePool(figures);
  if (auto capped = DiagnoseCap(figures, requested)) return *capped;
  if (auto spilled = DiagnoseSpill(figures, requested)) return *spilled;
  if (DeviceHadRoom(figures, requested)) {
    return RefusedWithRoom(requested, *figures.device_free);
  }
  if (auto others = DiagnoseOthers(figures, requested)) return *others;
  return DiagnoseFreeBytes(figures, requested);
}

const char* CauseName(Cause cause) {
  return kCauseNames[static_cast<size_t>(cause)];
}

std::optional<Cause> CauseFromName(std::string_view name) {
  for (size_t i = 0; i < kCauseNames.size(); ++i) {
    if (name == kCauseNames[i]) return static_cast<Cause>(i);
  }
  return std::nullopt;
}

}  // namespace headroom
