#include "tests/fake_cuda/real_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "tests/fake_cuda/breach.h"
#include "tests/fake_cuda/fake_cuda.h"
#include "tests/fake_cuda/span.h"

namespace fake_cuda {
namespace {

constexpr int kPlaceholder = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

void Check(bool succeeded) {
  if (succeeded) return;
  std::perror("the host cannot hold the emulated GPU's memory");
  std::abort();
}

}  // namespace

RealMemory::RealMemory() : file_(memfd_create("emulated-gpu", MFD_CLOEXEC)) {
  Check(file_ >= 0);
  // NOLINTNEXTLINE(bugprone-signal-handler): the process ends in any case.
  std::signal(SIGSEGV, [](int) { Require(false, "an illegal address"); });
}

RealMemory::~RealMemory() { close(file_); }

uint64_t RealMemory::Reserve(uint64_t size) {
  size = RoundUp(size, kGranularity);
  void* raw =
      mmap(nullptr, size + kGranularity, PROT_NONE, kPlaceholder, -1, 0);
  if (raw == MAP_FAILED) return 0;
  const auto begin = reinterpret_cast<uint64_t>(raw);
  const uint64_t lead = RoundUp(begin, kGranularity) - begin;
  if (lead > 0) munmap(raw, lead);
  munmap(Span{begin + lead + size}.pointer(), kGranularity - lead);
  return begin + lead;
}

void RealMemory::Unreserve(Span span) {
  Check(munmap(span.pointer(), RoundUp(span.size, kGranularity)) == 0);
}

void RealMemory::Create(Span physical) const {
  static const auto* const ones = new std::string(kGranularity, '\xff');
  for (uint64_t at = physical.begin; at < physical.end(); at += ones->size()) {
    Check(pwrite(file_, ones->data(),
                 std::min(ones->size(), physical.end() - at), at) > 0);
  }
}

void RealMemory::Release(Span physical) const {
  Check(fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  physical.begin, RoundUp(physical.size, kGranularity)) == 0);
}

void RealMemory::Map(uint64_t address, Span physical) const {
  Check(mmap(Span{address}.pointer(), physical.size, PROT_NONE,
             MAP_SHARED | MAP_FIXED, file_, physical.begin) != MAP_FAILED);
}

void RealMemory::GrantAccess(Span span) {
  Check(mprotect(span.pointer(), span.size, PROT_READ | PROT_WRITE) == 0);
}

void RealMemory::Unmap(Span span) {
  Check(mmap(span.pointer(), span.size, PROT_NONE, kPlaceholder | MAP_FIXED, -1,
             0) != MAP_FAILED);
}

}  // namespace fake_cuda
