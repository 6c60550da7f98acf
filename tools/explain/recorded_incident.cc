#include "tools/explain/recorded_incident.h"

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "headroom/out_of_memory.h"
#include "headroom/snapshot.h"
#include "tools/explain/incident.h"
#include "tools/explain/size_names.h"
#include "tools/model/history.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

std::vector<OwnerUsage> OwnersAt(const Recording& recording, Moment moment) {
  absl::btree_map<std::string, OwnerUsage> by_name;
  for (const Recording::Block& block : recording.blocks) {
    if (!block.LiveAt(moment)) continue;
    const std::string& name = recording.owners[block.owner].name;
    OwnerUsage& usage = by_name[name.empty() ? NameForSize(block.size) : name];
    usage.bytes += block.size;
    ++usage.blocks;
  }
  std::vector<OwnerUsage> owners;
  for (const auto& [name, usage] : by_name) {
    owners.push_back({name, usage.bytes, usage.blocks});
  }
  return owners;
}

void AddTorchSettings(const Recording::TorchSettings& torch,
                      Incident& incident) {
  incident.framework = kPyTorch;
  if (torch.before_expandable_segments) incident.facts.insert("old_pytorch");
  if (torch.expandable_segments) {
    incident.facts.insert("expandable_segments");
  }
  if (torch.max_split_size) incident.facts.insert("max_split_size");
}

}  // namespace

Incident RecordedIncident(const Recording& recording) {
  const Recording::Failure* failure =
      recording.failures.empty() ? nullptr : &recording.failures.back();
  const Moment moment = failure != nullptr ? failure->moment : recording.end();
  Incident incident = {
      .format = {recording.format.name, recording.format.title},
      .failed = failure != nullptr,
      .figures = {.in_use = 0},
      .owners = OwnersAt(recording, moment),
      .notes = recording.notes};
  if (recording.torch) AddTorchSettings(*recording.torch, incident);

  MemoryFigures& figures = incident.figures;
  for (const OwnerUsage& owner : incident.owners)
    *figures.in_use += owner.bytes;
  figures.capacity = recording.device_capacity;
  figures.reserved = ReservedBytesAt(recording, moment);
  if (recording.segments_at_end) {
    incident.layout = LayoutAt(recording, moment);
    figures.largest_free = incident.layout.LargestFreeChunk();
  }
  if (failure != nullptr) {
    figures.requested = failure->requested;
    figures.device_free = failure->device_free;
    if (failure->owner != Recording::kNoOwner) {
      incident.requester = recording.owners[failure->owner].name;
    }
  }
  if (recording.end() > 1) incident.timeline = MemoryOverTime(recording);
  return incident;
}

}  // namespace headroom
