#include "allocator/pool/owners.h"

#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/debugging/symbolize.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "headroom/tag.h"

namespace headroom {

constinit thread_local OwnerId current_tag [[gnu::tls_model("initial-exec")]] =
    0;

namespace {

constexpr size_t kFramesNamed = 4;

struct Owner {
  std::string name;
  bool is_stack = false;
  Frames unnamed_frames{};
};

struct OwnerTable {
  SpinLock lock;
  std::vector<Owner> owners ABSL_GUARDED_BY(lock) = {Owner()};
  absl::flat_hash_map<std::string, OwnerId> tags ABSL_GUARDED_BY(lock) = {
      {"", 0}};
  absl::flat_hash_map<std::pair<OwnerId, Frames>, OwnerId> stacks
      ABSL_GUARDED_BY(lock);
};

OwnerTable& Table() {
  static auto* const table = new OwnerTable;
  return *table;
}

// A child must not inherit the lock from a thread that it does not have.
void LockTable() ABSL_NO_THREAD_SAFETY_ANALYSIS { Table().lock.lock(); }
void UnlockTable() ABSL_NO_THREAD_SAFETY_ANALYSIS { Table().lock.unlock(); }
[[maybe_unused]] const int kWatchesForks =
    pthread_atfork(LockTable, UnlockTable, UnlockTable);

// Empty for Headroom's own frames and for those below main().
std::string FrameName(void* return_address) {
  const void* call = static_cast<char*>(return_address) - 1;
  Dl_info module{};
  if (return_address == nullptr || dladdr(call, &module) == 0) return "";
  const std::string file = std::filesystem::path(module.dli_fname).filename();
  if (file.starts_with("libheadroom") || file.starts_with("libc.so")) return "";
  std::array<char, 256> symbol{};
  if (!absl::Symbolize(call, symbol.data(), symbol.size())) {
    return absl::StrFormat("%s+%#x", file,
                           ToAddress(call) - ToAddress(module.dli_fbase));
  }
  const std::string_view name = symbol.data();
  const bool ours = name.starts_with("headroom::Allocator::") ||
                    name.starts_with("__wrap_cuda") || name == "_start";
  return ours ? "" : std::string(name);
}

std::string StackName(const Frames& frames) {
  std::vector<std::string> names;
  for (void* frame : frames) {
    if (names.size() == kFramesNamed) break;
    if (std::string name = FrameName(frame); !name.empty()) {
      names.push_back(std::move(name));
    }
  }
  return absl::StrJoin(names, " < ");
}

}  // namespace

OwnerId InternTag(std::string_view name) {
  OwnerTable& table = Table();
  const Hold hold(table.lock);
  const auto [entry, added] = table.tags.try_emplace(
      absl::string_view(name.data(), name.size()), table.owners.size());
  if (added) table.owners.push_back({.name = entry->first});
  return entry->second;
}

OwnerId InternStack(OwnerId tag, const Frames& frames) {
  OwnerTable& table = Table();
  const Hold hold(table.lock);
  if (table.owners[tag].is_stack) return tag;
  const auto [entry, added] =
      table.stacks.try_emplace({tag, frames}, table.owners.size());
  if (added) table.owners.push_back({table.owners[tag].name, true, frames});
  return entry->second;
}

std::string OwnerName(OwnerId owner) {
  OwnerTable& table = Table();
  Owner entry;
  {
    const Hold hold(table.lock);
    entry = table.owners[owner];
  }
  if (entry.unnamed_frames.front() == nullptr) return entry.name;
  absl::StrAppend(&entry.name, entry.name.empty() ? "" : ": ",
                  StackName(entry.unnamed_frames));
  const Hold hold(table.lock);
  table.owners[owner] = {.name = entry.name, .is_stack = true};
  return entry.name;
}

Tag::Tag(std::string_view name) : id_(InternTag(name)) {}

ScopedTag::ScopedTag(Tag tag) : outer_(std::exchange(current_tag, tag.id_)) {}

ScopedTag::~ScopedTag() { current_tag = outer_; }

}  // namespace headroom
