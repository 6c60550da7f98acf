// The driver's entry points that fill and copy. They move bytes only on the
// emulated GPU.

#include <cuda.h>

#include <cstddef>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "tests/fake_cuda/address_space.h"
#include "tests/fake_cuda/span.h"
#include "tests/fake_cuda/state.h"
#include "tests/fake_cuda/work.h"

// NOLINTBEGIN(google-build-using-namespace)
using namespace fake_cuda;
// NOLINTEND(google-build-using-namespace)

namespace {

// The driver stages a copy between two GPUs that cannot reach each other. It
// does so for mapped memory only when the call names both devices.
CUresult QueueCopy(State& state, Stream& stream, Span to, Span from,
                   bool names_devices) {
  WorkList::Work copy = {
      .run = [=] { std::memmove(to.pointer(), from.pointer(), to.size); }};
  for (const Span side : {to, from}) {
    const auto backing = state.memory.BackingOf(side.begin);
    if (!backing) continue;
    if (backing->device == stream.device ||
        state.memory.CanAccess(stream.device, side.begin)) {
      copy.addresses.push_back(side);
    } else if (!backing->fixed && !names_devices) {
      return CUDA_ERROR_INVALID_VALUE;
    }
  }
  // Pageable memory is read before the call returns.
  if (state.machine.emulate && !state.memory.BackingOf(from.begin)) {
    copy.run = [to, staged = std::string(static_cast<char*>(from.pointer()),
                                         from.size)] {
      std::memcpy(to.pointer(), staged.data(), staged.size());
    };
  }
  state.Queue(stream, std::move(copy));
  return CUDA_SUCCESS;
}

CUresult Copy(std::string_view name, CUstream handle, Span to, Span from,
              bool names_devices = false) {
  bool to_pageable = false;
  const CUresult queued = Enter(name, [&](State& state) {
    Stream* stream = state.Find(handle);
    if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
    to_pageable = !state.memory.BackingOf(to.begin);
    return QueueCopy(state, *stream, to, from, names_devices);
  });
  // It is written before the call returns, too.
  return queued == CUDA_SUCCESS && to_pageable ? cuStreamSynchronize(handle)
                                               : queued;
}

}  // namespace

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t size,
                         CUstream handle) {
  return Enter("cuMemsetD8Async", [&](State& state) {
    Stream* stream = state.Find(handle);
    if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
    const Span span = {address, size};
    state.Queue(*stream, {.addresses = {span}, .run = [=] {
                            std::memset(span.pointer(), value, size);
                          }});
    return CUDA_SUCCESS;
  });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size,
                       CUstream stream) {
  return Copy("cuMemcpyAsync", stream, {to, size}, {from, size});
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from,
                           CUcontext, size_t size, CUstream stream) {
  return Copy("cuMemcpyPeerAsync", stream, {to, size}, {from, size},
              /*names_devices=*/true);
}
