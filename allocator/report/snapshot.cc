// The tables that derive from a snapshot's chunks, and writing it to a file.

#include "headroom/snapshot.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <cwchar>
#include <filesystem>
#include <fstream>
#include <locale>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "headroom/out_of_memory.h"

namespace headroom {

std::vector<Snapshot::Bin> Snapshot::Bins() const {
  std::vector<Bin> bins(64);
  for (const Region& region : regions) {
    for (const Chunk& chunk : region.chunks) {
      Bin& bin = bins[std::bit_width(chunk.size | 1) - 1];
      bin.min_size = std::bit_floor(chunk.size);
      const bool live = chunk.state == State::kLive;
      ++(live ? bin.live_chunks : bin.free_chunks);
      (live ? bin.live_bytes : bin.free_bytes) += chunk.size;
    }
  }
  std::erase_if(bins, [](const Bin& bin) { return bin.min_size == 0; });
  return bins;
}

std::vector<OwnerUsage> Snapshot::OwnersBySize() const {
  std::vector<OwnerUsage> usage;
  usage.reserve(owners.size());
  for (const std::string& name : owners) usage.push_back({.name = name});
  for (const Region& region : regions) {
    for (const Chunk& chunk : region.chunks) {
      if (chunk.state != State::kLive) continue;
      usage[chunk.owner].bytes += chunk.size;
      ++usage[chunk.owner].blocks;
    }
  }
  std::erase_if(usage, [](const OwnerUsage& u) { return u.blocks == 0; });
  std::sort(usage.begin(), usage.end(),
            [](const OwnerUsage& a, const OwnerUsage& b) {
              return a.bytes != b.bytes ? a.bytes > b.bytes : a.name < b.name;
            });
  return usage;
}

uint64_t Snapshot::LargestFreeChunk() const {
  uint64_t largest = 0;
  for (const Region& region : regions) {
    if (region.graph) continue;
    for (const Chunk& chunk : region.chunks) {
      if (chunk.state == State::kFree) largest = std::max(largest, chunk.size);
    }
  }
  return largest;
}

absl::Status Snapshot::WriteTo(const std::string& path) const {
  // A file is replaced in one step, so that a full disk or a second writer
  // cannot leave half a dump. Links and devices are written through.
  std::error_code ignored;
  const auto target = std::filesystem::symlink_status(path, ignored);
  const bool replace = !exists(target) || is_regular_file(target);
  const std::string draft =
      replace ? absl::StrCat(path, ".", gettid(), ".tmp") : path;

  // /dev/stderr may be a log that the process is appending to.
  const bool is_stream =
      path.starts_with("/dev/") || path.starts_with("/proc/");
  std::ofstream file(draft,
                     is_stream && !replace ? std::ios::app : std::ios::out);
  file << (path.ends_with(".txt") ? ToText() : ToJson());
  file.close();
  if (file && (!replace || std::rename(draft.c_str(), path.c_str()) == 0)) {
    return absl::OkStatus();
  }
  const absl::Status error = absl::InvalidArgumentError(absl::StrCat(
      "cannot write the dump to ", path, ": ", std::strerror(errno)));
  if (replace) std::filesystem::remove(draft, ignored);
  return error;
}

std::string PrintableOwner(std::string_view name) {
  if (name.empty()) return "(untagged)";
  const auto& utf8 =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(
          std::locale::classic());
  std::string text;
  while (!name.empty()) {
    const auto* first = reinterpret_cast<const char8_t*>(name.data());
    const char8_t* next = first;
    char32_t letter = 0;  // Stays so if the bytes are not UTF-8.
    char32_t* unused = nullptr;
    std::mbstate_t state = {};
    utf8.in(state, first, first + name.size(), next, &letter, &letter + 1,
            unused);
    const std::string bytes(name.substr(0, std::max<size_t>(next - first, 1)));
    // Terminals obey the controls of C0 and of C1. Surrogates are not letters.
    const bool harmless =
        (letter >= 0x20 && letter < 0x7f) ||
        (letter >= 0xa0 && (letter < 0xd800 || letter > 0xdfff));
    text += harmless ? bytes : absl::CHexEscape(bytes);
    name.remove_prefix(bytes.size());
  }
  return text;
}

}  // namespace headroom
