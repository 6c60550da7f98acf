#include "tests/model/random_program.h"

#include <cuda.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "tests/fake_cuda/fake_cuda.h"
#include "tests/fake_cuda/span.h"
#include "tests/support/fake_gpu.h"
#include "tests/support/status.h"

namespace headroom {
namespace {

constexpr uint64_t kGranule = fake_cuda::kGranularity;
constexpr size_t kStreams = 5;  // Legacy, per-thread, and three named ones.
constexpr size_t kFirstNamed = 2;

using fake_cuda::RoundUp;

// Most programs are small and quick. The rest have pages of several sizes.
uint64_t ScaleFor(uint64_t seed) {
  return seed % 31 == 30 ? 320 : seed % 7 == 6 ? 48 : 1;
}

// A program that keeps its side of the contract, and no more than that. The
// shadow model is its own list of live blocks and of the blocks of live graphs.
class RandomProgram {
 public:
  RandomProgram(uint64_t seed, ProgramCoverage& coverage,
                const std::string& sabotaged)
      : seed_(seed), random_(seed), coverage_(coverage) {
    machine_ = {.capacity = capacity_ + fake_cuda::Machine().unallocatable,
                .largest_reservation = OneIn(4) ? capacity_ : ~0ULL,
                .slow_events = OneIn(2),
                .free_waits = OneIn(2)};
    fake_cuda::Reset(machine_);
    UseDevice(0);
    options_ = {
        .limit = capacity_, .vmm = !OneIn(5), .cross_stream_waits = !OneIn(25)};
    allocator_ = Must(Allocator::Create(options_));
    streams_ = {CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, NewStream(),
                NewStream(), NewStream()};
    branch_ = NewStream();
    fake_cuda::Sabotage(sabotaged);
  }

  void Run(uint64_t operations) {
    // Weights out of 100.
    constexpr std::array<std::pair<int, void (RandomProgram::*)()>, 15> kMix = {
        {{30, &RandomProgram::Allocate},
         {22, &RandomProgram::Free},
         {8, &RandomProgram::Launch},
         {2, &RandomProgram::FreeOnBranch},
         {5, &RandomProgram::Move},
         {4, &RandomProgram::Share},
         {3, &RandomProgram::Wait},
         {9, &RandomProgram::Progress},
         {3, &RandomProgram::FreeOnNoStream},
         {3, &RandomProgram::ToggleAttachment},
         {2, &RandomProgram::ReplaceStream},
         {3, &RandomProgram::ToggleCapture},
         {4, &RandomProgram::UseGraph},
         {1, &RandomProgram::TrimOrLimit},
         {1, &RandomProgram::Check}}};
    for (step_ = 0; step_ < operations / (scale_ > 1 ? 16 : 1); ++step_) {
      int roll = static_cast<int>(Below(100));
      const auto* pick = kMix.begin();
      while ((roll -= pick->first) >= 0) ++pick;
      (this->*pick->second)();
    }
    Finish();
  }

 private:
  struct Block {
    char* data = nullptr;
    uint64_t size = 0;
    uint64_t own_size = 0;  // The part that is left to `stream`.
    uint64_t counted = 0;   // In the statistics.
    size_t stream = 0;      // Ordered after every use that is not declared.
    std::optional<size_t> shared_with;  // It uses the upper half.
    int graph = 0;                      // The graph that uses it, if any.
  };
  struct Graph {
    CUgraphExec executable = nullptr;
    std::optional<size_t> last_stream;
    std::vector<std::pair<char*, uint64_t>>
        blocks;  // Freed, yet still its own.
  };

  uint64_t Below(uint64_t bound) { return random_() % bound; }
  bool OneIn(uint64_t n) { return Below(n) == 0; }
  bool Capturing(size_t stream) const { return capturing_ == stream; }
  // The legacy stream takes no work while the per-thread one is capturing.
  bool Blocked(size_t stream) const { return stream == 0 && Capturing(1); }
  bool OffLimits(size_t stream) const {
    return Capturing(stream) || Blocked(stream);
  }

  void Expect(bool holds, const std::string& what) const {
    if (holds) return;
    absl::FPrintF(stderr, "model breach at seed %d, step %d: %s\n", seed_,
                  step_, what);
    std::abort();
  }
  void Expect(const absl::Status& status) const {
    Expect(status.ok(), status.ToString());
  }

  // Sometimes makes one of the driver calls inside `call` fail.
  template <typename Call>
  auto Perhaps(Call call) {
    injected_ = OneIn(20);
    if (injected_)
      fake_cuda::FailNthCall(1 + Below(30), CUDA_ERROR_OUT_OF_MEMORY);
    auto result = call();
    fake_cuda::FailNthCall(0, CUDA_SUCCESS);
    return result;
  }
  // For a call that may fail only by injection, and must then work again.
  template <typename Call>
  void Insist(Call call) {
    const absl::Status status = Perhaps(call);
    Expect(status.ok() || !injected_ ? status : call());
  }

  // A block that may be used now. Graphs keep theirs to themselves.
  Block* PickBlock() {
    if (blocks_.empty()) return nullptr;
    Block& block = std::next(blocks_.begin(), Below(blocks_.size()))->second;
    return block.graph == 0 && !OffLimits(block.stream) &&
                   !(block.shared_with && OffLimits(*block.shared_with))
               ? &block
               : nullptr;
  }

  void Touch(const Block& block) {
    fake_cuda::Launch(streams_[block.stream], block.data, block.own_size);
  }

  void Allocate() {
    const size_t stream = Below(kStreams);
    const uint64_t size =
        2 + Below(OneIn(3) ? kMiB : (OneIn(4) ? 90 : 12) * kMiB * scale_);
    const uint64_t alignment = OneIn(10) ? 256 << Below(15) : 256;
    const Stream named =
        !Capturing(stream) && OneIn(8) ? Stream::None() : streams_[stream];
    const auto ask = [&] {
      return allocator_->AllocateRaw(size, named, alignment);
    };
    const uint64_t padded = RoundUp(size, 512) + alignment - 256;
    const Statistics before = allocator_->GetStatistics();
    const uint64_t releases = fake_cuda::Calls("cuMemRelease");
    absl::StatusOr<void*> result = Perhaps(ask);
    CheckCost(padded, before, fake_cuda::Calls("cuMemRelease") - releases);
    if (!result.ok()) result = AfterRefusal(result.status(), padded, ask);
    if (!result.ok()) return;

    ++coverage_.allocations;
    const Block block = {.data = static_cast<char*>(*result),
                         .size = size,
                         .own_size = size,
                         .counted = RoundUp(size, std::min(alignment, 512UL)),
                         .stream = stream,
                         .graph = Capturing(stream) ? last_graph_ : 0};
    Expect(reinterpret_cast<uint64_t>(block.data) % alignment == 0,
           "misaligned");
    const auto overlaps = [&](const char* data, uint64_t bytes) {
      return data < block.data + size && block.data < data + bytes;
    };
    for (const auto& [data, other] : blocks_) {
      Expect(!overlaps(data, other.size), "two live blocks overlap");
    }
    for (const auto& [id, graph] : graphs_) {
      for (const auto& [data, bytes] : graph.blocks) {
        Expect(id == block.graph || !overlaps(data, bytes),
               "a live graph's memory is handed out");
      }
    }
    blocks_[block.data] = block;
    peak_bytes_ = std::max(peak_bytes_, LiveBytes());
    coverage_.blocks_on_second_mappings +=
        fake_cuda::IsMappedTwice(block.data) ? 1 : 0;
    if (!Blocked(stream)) Touch(block);
  }

  uint64_t LiveBytes() const {
    uint64_t bytes = 0;
    for (const auto& [data, block] : blocks_) bytes += block.counted;
    return bytes;
  }

  // The pages that live blocks touch, and those that live graphs do.
  uint64_t PinnedBytes() const {
    std::map<CUdeviceptr, size_t> pages;
    const auto pin = [&](const char* data, uint64_t bytes) {
      const auto begin = reinterpret_cast<CUdeviceptr>(data);
      CUdeviceptr page = begin;
      for (size_t size = 0; page + size < begin + bytes; pages[page] = size) {
        Expect(cuMemGetAddressRange(&page, &size, page + size) == CUDA_SUCCESS,
               "a block has lost its memory");
      }
    };
    for (const auto& [data, block] : blocks_) pin(data, block.size);
    for (const auto& [id, graph] : graphs_) {
      for (const auto& [data, bytes] : graph.blocks) pin(data, bytes);
    }
    uint64_t bytes = 0;
    for (const auto& [page, size] : pages) bytes += size;
    return bytes;
  }

  // A request takes and gives back little more than it needs.
  void CheckCost(uint64_t size, const Statistics& before, uint64_t releases) {
    if (!options_.vmm || injected_) return;
    const uint64_t granules = size / kGranule + 2;
    Expect(allocator_->GetStatistics().reserved_bytes <=
               before.reserved_bytes + granules * kGranule,
           "the pool grew by more than the request");
    Expect(last_graph_ != 0 || before.reserved_bytes > limit_ ||
               releases <= 2 * granules + before.pending_bytes / kGranule,
           "the pool gave back far more than the request");
  }

  // Free memory is usable memory, so a refusal needs a reason. And its
  // shortfall must be enough.
  template <typename Ask>
  absl::StatusOr<void*> AfterRefusal(absl::Status status, uint64_t size,
                                     Ask ask) {
    Expect(absl::IsResourceExhausted(status), status.ToString());
    ++coverage_.refusals;
    if (injected_) return status;
    if (std::exchange(graphs_linger_, false) || !options_.cross_stream_waits) {
      fake_cuda::FinishAll();
      absl::StatusOr<void*> again = ask();
      if (again.ok()) return again;
      status = again.status();
    }
    // Work that no event can mark yet, or that only a device wait covers.
    const bool may_be_blind =
        capturing_ || (allocator_->GetStatistics().pending_bytes > 0 &&
                       (!options_.cross_stream_waits ||
                        (!machine_.free_waits && !graphs_.empty())));
    if (options_.vmm && !may_be_blind) {
      ++coverage_.judged_refusals;
      Expect(PinnedBytes() + RoundUp(size, kGranule) > limit_,
             "refused with room to spare: " + status.ToString());
    }
    const uint64_t enough =
        limit_ + GetOutOfMemory(status).value().shortfall_bytes;
    if (enough > capacity_ || !OneIn(4)) return status;
    Expect(allocator_->SetLimit(limit_ = enough));
    absl::StatusOr<void*> again = ask();
    Expect(again.ok(), "the shortfall was not enough: " + status.ToString() +
                           again.status().ToString());
    return again;
  }

  void Free() {
    if (blocks_.empty()) return;
    const Block block =
        std::next(blocks_.begin(), Below(blocks_.size()))->second;
    if (block.shared_with && Capturing(*block.shared_with)) return;
    // In a capture, the graph may use the block to the last.
    const int graph = Capturing(block.stream) ? last_graph_ : block.graph;
    if (graph != block.graph && block.graph != 0) return;
    if (graph != 0 && graphs_.contains(graph)) {
      graphs_[graph].blocks.emplace_back(block.data, block.size);
    }
    Insist(
        [&] { return allocator_->Free(block.data, streams_[block.stream]); });
    blocks_.erase(block.data);
  }

  void Launch() {
    if (const Block* block = PickBlock()) Touch(*block);
  }

  void Move() {
    Block* block = PickBlock();
    const size_t to = Below(kStreams);
    if (block == nullptr || OffLimits(to)) return;
    OrderAfter(streams_[to], streams_[block->stream]);
    block->stream = to;
    Touch(*block);
  }

  // The second stream is never joined again; only the declaration protects it.
  void Share() {
    Block* block = PickBlock();
    if (block == nullptr) return;
    if (!block->shared_with) {
      const size_t with = Below(kStreams);
      if (OffLimits(with) || block->own_size != block->size) return;
      OrderAfter(streams_[with], streams_[block->stream]);
      Insist([&] {
        return allocator_->RecordStream(block->data, streams_[with]);
      });
      block->shared_with = with;
      block->own_size /= 2;
    }
    fake_cuda::Launch(streams_[*block->shared_with],
                      block->data + block->size / 2, block->size / 2);
  }

  void Wait() {
    const size_t waiter = Below(kStreams);
    const size_t leader = Below(kStreams);
    if (OffLimits(waiter) || OffLimits(leader)) return;
    OrderAfter(streams_[waiter], streams_[leader]);
  }

  void Progress() { fake_cuda::FinishOne(random_()); }

  void FreeOnNoStream() {
    const Block* block = PickBlock();
    if (block == nullptr) return;
    cuStreamSynchronize(streams_[block->stream]);
    if (OneIn(2)) {
      Insist([&] { return allocator_->Free(block->data, Stream::None()); });
    } else {
      fake_cuda::RunAsHostCallback(
          [&] { Expect(allocator_->FreeFinished(block->data)); });
    }
    blocks_.erase(block->data);
  }

  void ToggleAttachment() {
    const size_t stream = kFirstNamed + Below(kStreams - kFirstNamed);
    if (Capturing(stream)) return;
    if (attached_[stream]) return Detach(stream);
    Insist([&] { return allocator_->AttachStream(streams_[stream]); });
    attached_[stream] = true;
  }

  void Detach(size_t stream) {
    Insist([&] { return allocator_->DetachStream(streams_[stream]); });
    attached_[stream] = false;
    for (auto& [data, block] : blocks_) {
      if (block.shared_with == stream) block.shared_with.reset();
    }
  }

  // The new stream gets the old one's handle, while its work is still queued.
  void ReplaceStream() {
    const size_t stream = kFirstNamed + Below(kStreams - kFirstNamed);
    if (capturing_) return;
    bool declared = false;
    for (auto& [data, block] : blocks_) {
      if (block.stream == stream) {
        OrderAfter(streams_[0], streams_[stream]);
        block.stream = 0;
      }
      declared |= block.shared_with == stream;
    }
    for (auto& [id, graph] : graphs_) {
      if (graph.last_stream != stream) continue;
      OrderAfter(streams_[0], streams_[stream]);
      graph.last_stream = 0;
    }
    if (attached_[stream] || declared) Detach(stream);
    cuStreamDestroy(streams_[stream]);
    streams_[stream] = NewStream();
  }

  // Hands a block to a second stream of the capture, which is joined only at
  // its end.
  void FreeOnBranch() {
    const auto found = std::ranges::find_if(blocks_, [&](const auto& entry) {
      return capturing_ && entry.second.graph == last_graph_;
    });
    if (found == blocks_.end()) return;
    const Block block = blocks_.extract(found).mapped();
    OrderAfter(branch_, streams_[block.stream]);
    branched_ = true;
    fake_cuda::Launch(branch_, block.data, block.size);
    graphs_[last_graph_].blocks.emplace_back(block.data, block.size);
    Insist([&] { return allocator_->Free(block.data, branch_); });
  }

  void ToggleCapture() {
    if (capturing_) {
      if (std::exchange(branched_, false))
        OrderAfter(streams_[*capturing_], branch_);
      graphs_[last_graph_].executable = EndCapture(streams_[*capturing_]);
      capturing_.reset();
    } else if (seed_ % 2 == 0 && graphs_.size() < 3 && OneIn(3)) {
      capturing_ = 1 + Below(kStreams - 1);
      graphs_[++last_graph_];
      BeginCapture(streams_[*capturing_]);
      // Where a free does not wait, the pool's last resort is a wait for the
      // device, which only a capture that it has seen can prevent.
      if (!machine_.free_waits) ShowCapture();
    }
  }

  void ShowCapture() {
    CUstream stream = streams_[*capturing_];
    const absl::StatusOr<Buffer> block = allocator_->Allocate(1, stream);
    if (!block.ok()) return;
    graphs_[last_graph_].blocks.emplace_back(block->as<char>(), 1);
    peak_bytes_ = std::max(peak_bytes_, LiveBytes() + 256);
  }

  void UseGraph() {
    if (graphs_.empty()) return;
    auto& [id, graph] = *std::next(graphs_.begin(), Below(graphs_.size()));
    const size_t stream = Below(kStreams);
    if (graph.executable == nullptr || capturing_) return;
    if (OneIn(3)) return DestroyGraph(id);
    if (graph.last_stream) {
      OrderAfter(streams_[stream], streams_[*graph.last_stream]);
    }
    graph.last_stream = stream;
    cuGraphLaunch(graph.executable, streams_[stream]);
    ++coverage_.graph_launches;
  }

  void DestroyGraph(int id) {
    const Graph graph = std::move(graphs_.extract(id).mapped());
    cuGraphExecDestroy(graph.executable);
    graphs_linger_ |= graph.last_stream.has_value();
    for (auto& [data, block] : blocks_) {
      if (block.graph != id) continue;
      block.graph = 0;
      block.stream = graph.last_stream.value_or(block.stream);
    }
  }

  void TrimOrLimit() {
    if (OneIn(2)) {
      Insist([&] { return allocator_->Trim().status(); });
      return;
    }
    limit_ = OneIn(2) ? capacity_ : (16 + Below(112)) * kGranule * scale_;
    Insist([&] { return allocator_->SetLimit(limit_); });
  }

  void Check() {
    Expect(allocator_->CheckInvariants());
    const Statistics statistics = allocator_->GetStatistics();
    Expect(statistics.live_blocks == blocks_.size(), "wrong count of blocks");
    Expect(statistics.in_use_bytes == LiveBytes(), "wrong bytes in use");
    Expect(statistics.peak_in_use_bytes == peak_bytes_, "wrong peak");
    Expect(statistics.reserved_bytes == fake_cuda::Held().bytes,
           "the pool and the driver disagree on the bytes held");
    for (const auto& [data, block] : blocks_) {
      Expect(allocator_->SizeOf(data) == block.size, "a live block is lost");
    }
  }

  // Pages move for good only after a longer run of loans than chance gives.
  void KeepBorrowing() {
    const auto use = [&](CUstream stream, uint64_t bytes) {
      const Buffer block = Must(allocator_->Allocate(bytes, stream));
      fake_cuda::Launch(stream, block.as<char>(), bytes);
    };
    CUstream lender = streams_[Below(kStreams)];
    CUstream borrower = streams_[Below(kStreams)];
    Expect(allocator_->Trim().status());
    for (int round = 0; round < 100; ++round) {
      use(lender, capacity_);
      use(borrower, kGranule);
    }
  }

  // With everything freed, the whole device must come out in one piece.
  void Finish() {
    if (capturing_) ToggleCapture();
    while (!graphs_.empty()) DestroyGraph(graphs_.begin()->first);
    for (const auto& [data, block] : blocks_) {
      Expect(allocator_->Free(data, streams_[block.stream]));
    }
    Expect(allocator_->SetLimit(capacity_));
    // Only the program knows when a launch ends, or may wait if it forbade
    // that.
    if (graphs_linger_ || !options_.cross_stream_waits) fake_cuda::FinishAll();
    if (!options_.cross_stream_waits) Expect(allocator_->Trim().status());
    Expect(allocator_->Allocate(capacity_).status());
    if (options_.cross_stream_waits && scale_ == 1 && OneIn(8)) KeepBorrowing();
    const Statistics statistics = allocator_->GetStatistics();
    coverage_.remapped_bytes += statistics.remapped_bytes;
    coverage_.stream_waits += statistics.stream_waits;
    coverage_.synchronizations += statistics.synchronizations;
    Expect(Must(allocator_->Trim()).pending_bytes == 0 &&
               fake_cuda::Held().bytes == 0,
           "memory is stranded");
    Expect(allocator_->CheckInvariants());
    allocator_.reset();
    Expect(fake_cuda::Held() == fake_cuda::Holdings(), "something leaked");
  }

  const uint64_t seed_;
  const uint64_t scale_ = ScaleFor(seed_);
  const uint64_t capacity_ = 256 * kMiB * scale_;
  std::mt19937_64 random_;
  ProgramCoverage& coverage_;
  uint64_t step_ = 0;
  bool injected_ = false;

  fake_cuda::Machine machine_;
  Options options_;
  uint64_t limit_ = capacity_;
  uint64_t peak_bytes_ = 0;
  std::unique_ptr<Allocator> allocator_;
  std::array<CUstream, kStreams> streams_{};
  std::array<bool, kStreams> attached_{};
  std::optional<size_t> capturing_;
  CUstream branch_ = nullptr;
  bool branched_ = false;
  std::map<char*, Block> blocks_;
  std::map<int, Graph> graphs_;
  int last_graph_ = 0;
  bool graphs_linger_ = false;  // Destroyed, but a launch may be unfinished.
};

}  // namespace

void RunRandomProgram(uint64_t seed, uint64_t operations,
                      ProgramCoverage& coverage, const std::string& sabotaged) {
  RandomProgram(seed, coverage, sabotaged).Run(operations);
}

}  // namespace headroom
