// The allocators that are compared, behind one interface.

#ifndef HEADROOM_BENCH_ALLOCATOR_PEER_H_
#define HEADROOM_BENCH_ALLOCATOR_PEER_H_

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace headroom {

struct DriverCounts {
  uint64_t calls = 0;  // That take, map or return memory.
  uint64_t synchronizations = 0;
  double microseconds = 0;  // Of those calls, at published prices.
};

class Peer {
 public:
  virtual ~Peer() = default;

  // Null when out of memory.
  virtual void* Allocate(uint64_t bytes, cudaStream_t stream) = 0;
  virtual void Free(void* block, uint64_t bytes, cudaStream_t stream) = 0;
  // Unset where the driver does the work out of sight.
  virtual std::optional<DriverCounts> Counts() = 0;
};

// A peer built on cudaMalloc, whose calls are counted and held to `limit`. Only
// one exists at a time. Each cudaFree counts as a synchronisation.
class MeteredPeer : public Peer {
 public:
  explicit MeteredPeer(uint64_t limit);
  std::optional<DriverCounts> Counts() override;
};

struct PeerKind {
  std::string name;
  // The streams outlive the peer.
  std::function<std::unique_ptr<Peer>(uint64_t limit,
                                      const std::vector<cudaStream_t>& streams)>
      open;
};

// Each file of peers adds its own, during static initialisation.
std::vector<PeerKind>& AllPeers();

template <typename Kind>
bool AddPeer(const char* name) {
  AllPeers().push_back({name, [](uint64_t limit, const auto&) {
                          return std::make_unique<Kind>(limit);
                        }});
  return true;
}

}  // namespace headroom

#endif  // HEADROOM_BENCH_ALLOCATOR_PEER_H_
