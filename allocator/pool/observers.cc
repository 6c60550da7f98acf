#include "allocator/pool/observers.h"

#include <cstdint>
#include <cstdio>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "allocator/pool/inspect.h"
#include "headroom/bytes.h"
#include "headroom/options.h"
#include "headroom/snapshot.h"

namespace headroom {

void Observers::OnAllocate(Range block, Stream stream, OwnerId owner) {
  pool_.backend.annotator->OnAllocate(block);
  if (trace_)
    trace_->Write(TraceWriter::Action::kAllocate, block, stream, owner);
}

void Observers::OnFree(Range block, Stream stream) {
  pool_.backend.annotator->OnFree(block);
  if (trace_) trace_->Write(TraceWriter::Action::kFree, block, stream);
}

void Observers::OnFailure(const OutOfMemory& failure, Stream stream,
                          OwnerId owner) {
  if (trace_) {
    trace_->Write(TraceWriter::Action::kFailure, {0, failure.requested_bytes},
                  stream, owner);
  }
  if (pool_.options.dump_on_oom.empty()) return;
  Snapshot snapshot = TakeSnapshot(pool_);
  snapshot.failure = failure;
  const absl::Status written = snapshot.WriteTo(pool_.options.dump_on_oom);
  if (!written.ok()) absl::FPrintF(stderr, "headroom: %s\n", written.message());
}

void Observers::OnEnd() {
  if (trace_) trace_->Finish();
  if (!pool_.options.leak_report || leaks_reported_.exchange(true)) return;
  std::string rows;
  uint64_t bytes = 0;
  for (const OwnerUsage& owner : UsageByOwner(pool_)) {
    if (owner.blocks == 0) continue;
    bytes += owner.bytes;
    absl::StrAppendFormat(&rows, "  %11s %8d  %s\n", FormatBytes(owner.bytes),
                          owner.blocks, PrintableOwner(owner.name));
  }
  if (bytes == 0) return;
  absl::FPrintF(stderr,
                "headroom: %s never freed on %s device %d\n  %11s %8s  %s\n%s",
                FormatBytes(bytes), BackendName(pool_.options.backend),
                pool_.options.device, "bytes", "blocks", "owner", rows);
}

}  // namespace headroom
