#include "allocator/pool/aliases.h"

#include <algorithm>
#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/core/heap.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/fence.h"
#include "allocator/pool/growth_policy.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

// Fills `run` with the first stretch of the alias that is free at home and can
// hold the block.
bool FindRunIn(const Aliases::Alias& alias, std::span<const FreePart> free,
               const Request& request, Aliases::Run& run) {
  Address at = alias.addresses.address;  // Of the segment.
  Address run_end = 0;
  for (const Range segment : alias.segments) {
    const Address earliest = run_end == at ? run.address : at;
    if (earliest + request.size() > alias.addresses.end()) return false;
    for (auto chunk = std::ranges::upper_bound(
             free, segment.address, {},
             [](const FreePart& part) { return part.range.end(); });
         chunk != free.end() && chunk->range.address < segment.end(); ++chunk) {
      const Range home = chunk->range.Intersection(segment);
      const Range here = {at + (home.address - segment.address), home.size};
      if (here.address != run_end || run.parts.empty()) {
        run.address = RoundUp(here.address, request.alignment);
        run.parts.clear();
      }
      run_end = here.end();
      const Range used = here.Intersection({run.address, request.size()});
      if (used.size == 0) continue;
      run.parts.push_back(
          {chunk->arena,
           chunk->chunk,
           {home.address + (used.address - here.address), used.size}});
      if (run_end >= run.address + request.size()) return true;
    }
    at += segment.size;
  }
  return false;
}

}  // namespace

bool Aliases::WantsSolitary(uint64_t bytes, const GrowthPolicy& policy,
                            absl::FunctionRef<Statistics()> now) {
  if (bytes < 8 * policy.SmallestPage() ||
      !GrowthPolicy::AliasesHaveOverspent(mappings_made_, 0)) {
    return false;
  }
  const Statistics s = now();
  if (policy.IsUnderPressure(s.in_use_bytes + bytes)) {
    solitaries_left_ = GrowthPolicy::kSolitaryBlocksAfterPressure;
  }
  return solitaries_left_ > 0 &&
         GrowthPolicy::AliasesHaveOverspent(
             mappings_made_, ExcessOver(s.allocations, solitaries_made_));
}

// Oldest first. An alias is made only when none before it serves, so a step
// that is run again makes the same choices.
std::optional<Aliases::Run> Aliases::FindRun(std::span<const FreePart> free,
                                             const Request& request) {
  Run run;
  for (Alias& alias : aliases_) {
    run.alias = &alias;
    if (!alias.broken && FindRunIn(alias, free, request, run)) return run;
  }
  return std::nullopt;
}

// The largest chunks go first: few parts are likely to be free together again.
std::vector<FreePart> Aliases::ChooseParts(std::vector<FreePart> free,
                                           const Request& request) const {
  std::ranges::sort(free, [](const FreePart& a, const FreePart& b) {
    return std::pair(b.range.size, a.range.address) <
           std::pair(a.range.size, b.range.address);
  });
  std::vector<FreePart> parts;
  uint64_t left = request.size();
  for (FreePart part : free) {
    const Range whole = pages_.PagesInside(part.range);
    const Address begin = parts.empty()
                              ? RoundUp(part.range.address, request.alignment)
                              : whole.address;
    if (begin + left <= part.range.end()) {
      part.range = {begin, left};
      parts.push_back(part);
      break;
    }
    if (whole.size == 0) continue;
    part.range = Range::Between(begin, whole.end());
    left -= parts.emplace_back(part).range.size;
  }
  return parts;
}

absl::StatusOr<Aliases::Run> Aliases::Create(std::vector<FreePart> parts) {
  std::list<Alias> created(1);
  Alias& alias = created.front();
  uint64_t bytes = 0;
  uint64_t pages = 0;
  for (const FreePart& part : parts) {
    bytes += alias.segments.emplace_back(pages_.PagesAround(part.range)).size;
    pages += pages_.CountPages(alias.segments.back());
  }
  Prune(GrowthPolicy::MappingsToKeep(pages_.ledger().pages) - pages);
  HEADROOM_ASSIGN_OR_RETURN(alias.addresses, pages_.Reserve(bytes, blocks_));
  alias.broken = true;  // Until it is whole, so that a failure gets it pruned.
  aliases_.splice(aliases_.end(), created);
  Address at = alias.addresses.address;
  for (const Range segment : alias.segments) {
    HEADROOM_RETURN_IF_ERROR(pages_.MapAgain(at, segment));
    at += segment.size;
  }
  HEADROOM_RETURN_IF_ERROR(pages_.GrantAccess(alias.addresses));
  alias.broken = false;
  mappings_made_ += pages;
  const uint64_t lead = parts[0].range.address - alias.segments[0].address;
  return Run{&alias, alias.addresses.address + lead, std::move(parts)};
}

absl::StatusOr<Aliases::Run> Aliases::CreateSolitary(uint64_t bytes) {
  std::list<Alias> created = {{.broken = true}};
  Alias& alias = created.front();
  HEADROOM_ASSIGN_OR_RETURN(alias.addresses, pages_.Reserve(bytes, blocks_));
  aliases_.splice(aliases_.end(), created);
  HEADROOM_RETURN_IF_ERROR(pages_.MapNewPage(alias.addresses));
  HEADROOM_RETURN_IF_ERROR(pages_.GrantAccess(alias.addresses));
  ++solitaries_made_;
  --solitaries_left_;
  return Run{&alias, alias.addresses.address};
}

void* Aliases::Place(const Run& run, std::vector<Claim> loans,
                     const Request& request) {
  Use& use = uses_[run.address] = {.alias = run.alias};
  use.loans.reserve(loans.size());
  blocks_.OpenAccount(request.owner);
  void* block = blocks_.Place(
      blocks_.AddRegion({run.address, request.size()}, request.lane()),
      run.address, request);
  blocks_.Share(run.address);
  for (Claim& loan : loans) use.loans.push_back(loan.Keep());
  ++run.alias->blocks;
  run.alias->last_used = ++clock_;
  return block;
}

void Aliases::Remove(Chunk* block, const Fence& fence) {
  Alias& alias = *uses_.at(block->address).alias;
  // Streams come and go, and their events must not pile up.
  if (alias.last_work.events.size() > 16) fences_.Finished(alias.last_work);
  alias.last_work.Add(fence);
  --alias.blocks;
  uses_.erase(block->address);
  blocks_.MakeVacant(block);
}

void Aliases::Forget(Range home) {
  for (Alias& alias : aliases_) {
    alias.broken |= std::ranges::any_of(alias.segments, [&](Range segment) {
      return segment.Intersection(home).size > 0;
    });
  }
}

void Aliases::Prune(uint64_t mappings) {
  std::vector<std::list<Alias>::iterator> idle;
  for (auto alias = aliases_.begin(); alias != aliases_.end(); ++alias) {
    if (alias->blocks == 0 && (alias->broken || pages_.mappings() > mappings)) {
      idle.push_back(alias);
    }
  }
  std::ranges::sort(idle, {}, [](auto alias) {
    return alias->broken ? 0 : alias->last_used;
  });
  for (const auto alias : idle) {
    if (!alias->broken && pages_.mappings() <= mappings) break;
    if (!fences_.Finished(alias->last_work)) continue;
    alias->broken = true;
    if (!pages_.Unmap(alias->addresses)) continue;
    pages_.Unreserve(alias->addresses);
    aliases_.erase(alias);
  }
}

void Aliases::AddFencesTo(Fence& all, bool only_broken) const {
  for (const Alias& alias : aliases_) {
    if (alias.blocks == 0 && (alias.broken || !only_broken))
      all.Add(alias.last_work);
  }
}

}  // namespace headroom
