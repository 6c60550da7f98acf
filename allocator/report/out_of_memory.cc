#include "headroom/out_of_memory.h"

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "allocator/report/failure_json.h"
#include "headroom/bytes.h"
#include "headroom/diagnosis.h"
#include "headroom/snapshot.h"

namespace headroom {
namespace {

constexpr char kFailurePayload[] = "headroom/OutOfMemory";

void AppendOwnerUsage(std::string* out, const OwnerUsage& owner) {
  absl::StrAppendFormat(out, "%s %s (%d block%s)", PrintableOwner(owner.name),
                        FormatBytes(owner.bytes), owner.blocks,
                        owner.blocks == 1 ? "" : "s");
}

}  // namespace

MemoryFigures OutOfMemory::Figures() const {
  MemoryFigures figures = {
      .requested = requested_bytes,
      .capacity = capacity_bytes,
      .reserved = reserved_bytes,
      .in_use = in_use_bytes,
      .device_free = device_free_bytes,
      .largest_free = largest_free_bytes,
      .growth_refused = cause == Cause::kRefusedWithRoom,
      .unusable = MemoryFigures::Unusable{pending_bytes, graph_bytes, remaps,
                                          whole_page_bytes}};
  if (limit_bytes < capacity_bytes) figures.cap = limit_bytes;
  return figures;
}

std::string OutOfMemory::Message() const {
  std::string text = absl::StrFormat(
      "Out of memory (%s): %s.\n", CauseName(cause),
      cause == Cause::kInjected
          ? FormatBytes(requested_bytes) + " requested, and refused as a test"
          : Diagnose(Figures()).arithmetic);
  absl::StrAppendFormat(&text,
                        "  Pool: %s device %d, limit %s; %s in use, %s cached",
                        backend, device, FormatBytes(limit_bytes),
                        FormatBytes(in_use_bytes), FormatBytes(cached_bytes));
  if (pending_bytes > 0) {
    absl::StrAppend(&text, ", ", FormatBytes(pending_bytes), " pending");
  }
  if (graph_bytes > 0) {
    absl::StrAppend(&text, ", ", FormatBytes(graph_bytes), " held by graphs");
  }
  absl::StrAppend(&text, ".");
  if (!tag.empty()) {
    absl::StrAppend(&text, "\n  Requested by: ", PrintableOwner(tag), ".");
  }
  if (!largest_owners.empty()) {
    absl::StrAppend(&text, "\n  Largest owners: ",
                    absl::StrJoin(largest_owners, ", ", AppendOwnerUsage), ".");
  }
  return text;
}

absl::Status OutOfMemory::ToStatus() const {
  absl::Status status = absl::ResourceExhaustedError(Message());
  status.SetPayload(kFailurePayload, absl::Cord(FailureToJson(*this)));
  return status;
}

std::optional<OutOfMemory> GetOutOfMemory(const absl::Status& status) {
  const auto payload = status.GetPayload(kFailurePayload);
  if (!payload) return std::nullopt;
  return FailureFromJson(std::string(*payload));
}

void ThrowStatus(const absl::Status& status) {
  if (std::optional<OutOfMemory> failure = GetOutOfMemory(status)) {
    throw BadAlloc(*std::move(failure));
  }
  throw std::runtime_error(absl::StrCat("headroom: ", status.message()));
}

}  // namespace headroom
