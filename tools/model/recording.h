// One device's part of a recorded run. Every reader fills one of these, and
// nothing that comes after knows the file's format.

#ifndef HEADROOM_TOOLS_MODEL_RECORDING_H_
#define HEADROOM_TOOLS_MODEL_RECORDING_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "allocator/base/range.h"

namespace headroom {

// A moment of the run: moment n comes just before event n, so 0 is the start
// and events.size() is the end.
using Moment = uint32_t;

struct Recording {
  static constexpr Moment kNever = std::numeric_limits<Moment>::max();
  static constexpr uint32_t kNoOwner = 0;

  struct Format {
    const char* name = "";  // For --json.
    const char* title = "";
    const char* position = "event";  // What Event::position counts.
  };

  struct Frame {
    std::string file;  // Empty if the input gives only a function.
    std::string function;
    uint64_t line = 0;
  };

  // One for each distinct call stack or tag, so several can share a name.
  struct Owner {
    std::string name;
    std::vector<uint32_t> stack;  // Indices into `frames`, innermost first.
  };

  struct Block {
    bool LiveAt(Moment moment) const { return born <= moment && moment < died; }
    bool predates_recording() const { return born == 0; }

    Address address = 0;  // In a trace, any number unique while it lives.
    uint64_t requested = 0;
    uint64_t size = 0;  // As the recorded allocator rounded it.
    uint32_t owner = kNoOwner;
    uint32_t stream = 0;    // An index into `streams`.
    uint32_t category = 0;  // An index into `categories`.
    Moment born = 0;        // The moment just after its kAllocate event.
    Moment died = kNever;   // The moment just after its kFree event.
    bool pending = false;   // Freed at the end, but waiting for another stream.
  };

  // Memory that the recorded allocator held from the driver.
  struct Segment {
    Address address = 0;
    uint64_t size = 0;
    uint32_t stream = 0;
    bool expandable = false;  // It grows and shrinks by the page.
    bool small = false;
    bool private_pool = false;
  };
  using Segments = absl::btree_map<Address, Segment>;

  struct Failure {
    uint64_t requested = 0;
    uint32_t owner = kNoOwner;
    std::optional<uint64_t> device_free;
    Moment moment = 0;  // Also the index of its event.
    // The program went on to ask for memory. If not, this ended the run.
    bool handled = false;
  };

  struct Event {
    enum class Kind : uint8_t {
      kAllocate,  // `subject` is an index into `blocks`,
      kFree,
      kFail,     // into `failures`,
      kReserve,  // or into `segment_changes`.
      kRelease,
    };

    Kind kind = Kind::kAllocate;
    uint32_t subject = 0;
    uint32_t stream = 0;
    uint32_t position = 0;  // Where the file has it, counted from 1.
    int64_t time_us = 0;    // On the file's own clock. Zero if it has none.
  };

  // A stretch of the run that the program named, such as an optimizer step.
  struct Annotation {
    std::string name;
    Moment begin = 0;
    Moment end = 0;
  };

  // What a PyTorch snapshot says of the allocator's options.
  struct TorchSettings {
    bool expandable_segments = false;
    bool max_split_size = false;
    bool before_expandable_segments = false;  // Older than PyTorch 2.1.
  };

  Moment end() const { return events.size(); }
  // The failure that ended the run, or null.
  const Failure* FinalFailure() const {
    return failures.empty() || failures.back().handled ? nullptr
                                                       : &failures.back();
  }

  Format format;
  uint64_t device = 0;
  uint64_t devices_in_file = 1;
  std::optional<uint64_t> device_capacity;
  std::optional<TorchSettings> torch;  // Set if PyTorch's allocator served it.

  std::vector<Event> events;
  std::vector<Block> blocks;  // By birth, so those that predate it come first.
  std::vector<Failure> failures;
  std::vector<Annotation> annotations;  // By `begin`.
  std::vector<Owner> owners;
  std::vector<Frame> frames;
  std::vector<std::string> categories;  // The first is "", for none.
  std::vector<uint64_t> streams;        // Their handles.

  // Unset if the file does not say what the allocator held.
  std::optional<uint64_t> reserved_at_start;
  std::vector<Segment> segment_changes;
  // Unset if the file does not say where, and then changes have only a size.
  std::optional<Segments> segments_at_end;

  uint64_t records = 0;  // The file's events, even those that change nothing.
  uint64_t unmatched_frees = 0;    // Those whose allocation the file lacks.
  std::vector<std::string> notes;  // Sentences that quote nothing of the input.
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_RECORDING_H_
