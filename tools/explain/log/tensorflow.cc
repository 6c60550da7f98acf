// TensorFlow's messages, and the dumps of its allocators.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "allocator/base/range.h"
#include "headroom/diagnosis.h"
#include "headroom/snapshot.h"
#include "tools/explain/incident.h"
#include "tools/explain/log/bfc_chunks.h"
#include "tools/explain/log/log_text.h"
#include "tools/explain/log/phrase.h"
#include "tools/explain/log/readers.h"
#include "tools/explain/size_names.h"

namespace headroom {
namespace {

constexpr char kTensorError[] = "OOM when allocating tensor";

uint64_t ElementBytes(const std::string& type) {
  if (Mentions(type, "^(?:double)$")) return 8;
  if (Mentions(type, "^(?:half|Eigen::half)$")) return 2;
  if (Mentions(type, "^(?:bool|float8.*)$")) return 1;
  // Old releases name no type, and nearly all their tensors are float.
  return FindBytes(type, R"((\d+))").value_or(32) / 8;
}

struct Tensor {
  std::vector<uint64_t> shape;
  uint64_t bytes = 0;
};

std::optional<Tensor> ReadTensor(absl::string_view message) {
  const std::optional<Match> match =
      Phrase(R"(^OOM when allocating tensor (?:with|of) shape )"
             R"((\[[\d,\s]*\]|(?:dim \{ size: [\d\n]+ \} )+))"
             R"((?: and type ([\w:\n]+?)(?: on /|[^\w:\n]|$))?)")
          .Find(message);
  if (!match) return std::nullopt;
  Tensor tensor = {.bytes = ElementBytes(match->Text(2))};
  const std::string dimensions = match->Text(1);
  absl::string_view rest = dimensions;
  while (const std::optional<Match> size = Phrase(R"((\d+))").Consume(rest)) {
    const std::optional<uint64_t> length = size->Number(1);
    if (!length ||
        __builtin_mul_overflow(tensor.bytes, *length, &tensor.bytes)) {
      return std::nullopt;
    }
    tensor.shape.push_back(*length);
  }
  return tensor;
}

void MarkIfHostAllocator(absl::string_view allocator, Incident& incident) {
  if (Mentions(allocator, "host")) {
    incident.look_alike = LookAlike::kPinnedMemory;
  } else if (Mentions(allocator, "cpu")) {
    incident.look_alike = LookAlike::kHostMemory;
  }
}

// Adds the tensor that `text` goes on to name, if it is the one refused.
void AddTensor(absl::string_view text, Incident& incident) {
  text.remove_prefix(Until(text, kTensorError).size());
  text = text.substr(0, 1000);
  std::optional<uint64_t>& requested = incident.figures.requested;
  if (const std::optional<Tensor> tensor = ReadTensor(text)) {
    requested = requested.value_or(tensor->bytes);
    const auto [less, more] = std::minmax(*requested, tensor->bytes);
    if (more - less > 256 + more / 100) return;
    incident.shape = tensor->shape;
  }
  if (incident.requester.empty()) {
    incident.requester = FindText(
        text, R"(\[\[?(?:\{\{node|Node:|node) ([\w/.-]+)|\[Op:(\w+)\])");
  }
}

// Returns whether the dump listed every chunk.
bool ReadBfcBody(LogText& log, Incident& incident) {
  MemoryFigures& figures = incident.figures;
  // Each of these lines leads to the next, until the chunks begin.
  const Phrase bins = R"(Bin \(\d+\):|Bin for {size} was|in_use: \d|()"
                      R"((?:InUse|Free|Chunk) at|Next region|Chunks of size|)"
                      R"(Sum Total|Limit: \d|[*_x]{40}))";
  while (const std::optional<Match> line = log.NextUnless(bins, 2)) {
    if (!figures.requested) figures.requested = line->Number(1);
  }
  const std::optional<uint64_t> listed_in_use = ReadBfcChunks(log, incident);

  const absl::string_view totals =
      Until(log.After(), R"(MaxAllocSize|[*_x]{40}|Bin \(256\))");
  figures.reserved = FindBytes(
      totals,
      "(?:total_region_allocated_bytes_|Total bytes in pool): {count} m");
  figures.budget = FindBytes(
      totals,
      R"(memory_limit_: {count} a|\bLimit: {last}(?:.*\n){0,3}.*InUse:)");
  figures.in_use = FindBytes(totals, R"(\bInUse: {last}\D)");
  if (figures.in_use) return figures.in_use == listed_in_use;
  figures.in_use = FindBytes(totals, "Sum Total of in-use chunks: {size}");
  return false;
}

// The bar that ends a dump has one mark for each hundredth of the pool.
void NoteOccupancyBar(absl::string_view text, Incident& incident) {
  const std::string bar = FindText(text, R"(\] ([*_x\n]{100,}))");
  if (bar.size() != 100) return;
  size_t longest = 0;
  for (const absl::string_view run :
       absl::StrSplit(bar, absl::ByAnyChar("*x"))) {
    longest = std::max(longest, run.size());
  }
  incident.notes.push_back(
      absl::StrFormat("The log's bar shows %d%% of the pool free, and %d%% in "
                      "the largest piece.",
                      std::ranges::count(bar, '_'), longest));
}

}  // namespace

Incident ReadBfcDump(LogText& log) {
  Incident incident = {.format = {"tf_bfc", "TensorFlow or XLA allocator log"},
                       .framework = XlaHost(log.Around(2000))};
  MemoryFigures& figures = incident.figures;
  const bool just_refused = Mentions(log.Before(400), R"(bytes\) from device)");
  if (const std::optional<Match> header =
          Phrase(R"(^(?:Allocator \(([\w\n]+)\))? ran out of memory trying to )"
                 R"(allocate {size}(?: \(rounded to {count}\))?)"
                 R"((?: requested by op[ ]([^\s]+))?)")
              .Find(log.After())) {
    MarkIfHostAllocator(header->Text(1), incident);
    figures.requested = header->Number(header->Has(3) ? 3 : 2);
    incident.requester = header->Text(4);
  }

  const bool complete = ReadBfcBody(log, incident);
  if (complete && !figures.reserved) {
    figures.reserved = 0;
    for (const Snapshot::Region& region : incident.layout.regions) {
      *figures.reserved += region.size;
    }
  }
  // LargestFreeBlock is printed as 0 whatever the truth, so it is never read.
  const uint64_t largest_listed = incident.layout.LargestFreeChunk();
  if (complete || largest_listed > 0) figures.largest_free = largest_listed;
  if (!complete && !incident.layout.regions.empty()) {
    incident.notes.emplace_back(
        "The list of blocks is incomplete, so there may be other owners and "
        "a larger free piece.");
  }

  const absl::string_view rest = log.After();
  if (!figures.requested) {
    figures.requested = FindBytes(
        rest.substr(0, 2000), R"(trying to allocate {size}\. (?:See logs|$))");
  }
  if (!figures.budget) NoteOccupancyBar(rest.substr(0, 1000), incident);
  AddTensor(Until(rest, R"(Bin \(256\))"), incident);
  if (incident.layout.regions.empty()) AddXlaBuffers(rest, incident);
  // JAX hides the dump by default, and shows only its first line.
  if (incident.framework == kJax && !figures.in_use) {
    incident.format = kXlaFormat;
  }

  // With room under its limit, the allocator fails only if the driver does.
  const uint64_t held = figures.reserved.value_or(figures.in_use.value_or(0));
  const bool had_room =
      !figures.budget || ExcessOver(*figures.budget, held) >= figures.requested;
  figures.growth_refused =
      had_room && (just_refused || (figures.budget && figures.reserved));
  return incident;
}

Incident ReadRegionDump(LogText& log) {
  Incident incident = {.format = {"tf_region", "TensorFlow 0.5 allocator log"},
                       .framework = kTensorFlow};
  MemoryFigures& figures = incident.figures;
  uint64_t pooled = 0;
  uint64_t in_use = 0;
  uint64_t largest_free = 0;
  absl::string_view pools = Until(log.After(), "Aggregate Region Memory");
  while (const std::optional<Match> pool =
             Phrase(R"(Chunk size: {count} \([^)]*\) Pool: chunks: {count} )"
                    "free: {count} c")
                 .Consume(pools)) {
    const uint64_t size = pool->Number(1).value_or(0);
    const uint64_t chunks = pool->Number(2).value_or(0);
    const uint64_t live = ExcessOver(chunks, pool->Number(3).value_or(0));
    pooled += size * chunks;
    in_use += size * live;
    if (live < chunks) largest_free = std::max(largest_free, size);
    if (live > 0)
      incident.owners.push_back({NameForSize(size), size * live, live});
  }
  figures.budget = FindBytes(log.After(), R"(Region Memory: {count} \()");
  figures.reserved = FindBytes(log.After(), R"(Chunk Memory: {count} \()");
  if (figures.reserved == pooled) {  // Otherwise pools are missing.
    figures.in_use = in_use;
    figures.largest_free = largest_free;
  }
  AddTensor(log.After(), incident);
  incident.notes.emplace_back(
      "This allocator never lends a free chunk to another size class. "
      "TensorFlow 0.6 replaced it with one that does.");
  // It predates the asynchronous allocator too.
  incident.facts.insert("async_allocator");
  return incident;
}

Incident ReadAsyncAllocatorDump(LogText& log) {
  Incident incident = {
      .format = {"tf_async", "TensorFlow cuda_malloc_async log"},
      .framework = XlaHost(log.Around(2000))};
  const absl::string_view dump = Until(log.After(2000), "MaxAllocSize");
  MemoryFigures& figures = incident.figures;
  figures.requested = FindBytes(dump, "failed to allocate {size}");
  figures.device_free = FindBytes(dump, "Total memory: {count}/");
  figures.capacity = FindBytes(dump, R"(Total memory: [\d\n]+/{last})");
  figures.in_use = FindBytes(dump, R"(\bInUse: {last}\D)");
  figures.reserved = FindBytes(log.After(), "RESERVED_MEM_CURRENT: {last}");
  incident.facts.insert("async_allocator");
  AddTensor(log.After(), incident);
  return incident;
}

Incident ReadTensorFlowError(LogText& log) {
  Incident incident = {.format = {"tf_resource_exhausted", "TensorFlow error"},
                       .framework = kTensorFlow};
  AddTensor(log.After(), incident);
  MarkIfHostAllocator(FindText(log.After(400), R"(by allocator (\w+))"),
                      incident);
  return incident;
}

}  // namespace headroom
