// The CUDA driver, loaded at run time so that one binary starts with or without
// one.

#ifndef HEADROOM_ALLOCATOR_BACKEND_CUDA_DRIVER_H_
#define HEADROOM_ALLOCATOR_BACKEND_CUDA_DRIVER_H_

#include <cuda.h>
#include <cudaTypedefs.h>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace headroom {

// Each function is asked for at the version of its type, because a newer
// version of the same name may take other arguments.
#define HEADROOM_DRIVER_FUNCTIONS(F)        \
  F(CtxEnablePeerAccess, 4000)              \
  F(CtxGetDevice, 2000)                     \
  F(CtxGetId, 12000)                        \
  F(CtxPopCurrent, 4000)                    \
  F(CtxPushCurrent, 4000)                   \
  F(CtxSynchronize, 2000)                   \
  F(DeviceCanAccessPeer, 4000)              \
  F(DeviceGet, 2000)                        \
  F(DeviceGetAttribute, 2000)               \
  F(DeviceGetCount, 2000)                   \
  F(DevicePrimaryCtxRetain, 7000)           \
  F(DeviceTotalMem, 3020)                   \
  F(EventCreate, 2000)                      \
  F(EventDestroy, 4000)                     \
  F(EventQuery, 2000)                       \
  F(EventRecord, 2000)                      \
  F(EventSynchronize, 2000)                 \
  F(GetErrorName, 6000)                     \
  F(GraphRetainUserObject, 11030)           \
  F(Init, 2000)                             \
  F(LaunchHostFunc, 10000)                  \
  F(MemAddressFree, 10020)                  \
  F(MemAddressReserve, 10020)               \
  F(MemAlloc, 3020)                         \
  F(MemCreate, 10020)                       \
  F(MemFree, 3020)                          \
  F(MemFreeHost, 2000)                      \
  F(MemGetAllocationGranularity, 10020)     \
  F(MemGetInfo, 3020)                       \
  F(MemHostAlloc, 2020)                     \
  F(MemMap, 10020)                          \
  F(MemRelease, 10020)                      \
  F(MemSetAccess, 10020)                    \
  F(MemUnmap, 10020)                        \
  F(StreamCreate, 2000)                     \
  F(StreamDestroy, 4000)                    \
  F(StreamGetCaptureInfo, 11030)            \
  F(StreamGetCtx, 9020)                     \
  F(StreamGetId, 12000)                     \
  F(StreamIsCapturing, 10000)               \
  F(StreamQuery, 2000)                      \
  F(StreamWaitEvent, 3020)                  \
  F(ThreadExchangeStreamCaptureMode, 10010) \
  F(UserObjectCreate, 11030)                \
  F(UserObjectRelease, 11030)

struct Driver {
  // Loads and initialises the driver on first use. An error says what is
  // missing.
  static absl::StatusOr<const Driver*> Get();

  // Sticky errors become ABORTED, which is never retried.
  absl::Status ToStatus(CUresult result, const char* call) const;

#define HEADROOM_DECLARE(name, version) PFN_cu##name##_v##version name;
  HEADROOM_DRIVER_FUNCTIONS(HEADROOM_DECLARE)
#undef HEADROOM_DECLARE
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_BACKEND_CUDA_DRIVER_H_
