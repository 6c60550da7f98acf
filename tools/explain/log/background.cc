#include "tools/explain/log/background.h"

#include <cstddef>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "allocator/base/range.h"
#include "headroom/diagnosis.h"
#include "tools/explain/incident.h"
#include "tools/explain/log/log_text.h"
#include "tools/explain/log/phrase.h"
#include "tools/explain/playbook/playbook.h"

namespace headroom {
namespace {

constexpr size_t kMaxDevices = 64;

// Error messages recommend these very settings, which does not turn them on.
constexpr char kHint[] = R"(try setting [\w\n]+=expandable_segments:True|)"
                         R"(variable\W+TF_GPU_ALLOCATOR=cuda_malloc_async)";
constexpr char kRefusal[] =
    R"(failed to allocate [\d.\n]+\w* \({count} bytes\) from device)"
    R"((?:[:\s]+(?:RESOURCE_EXHAUSTED|CUDA_ERROR_OUT_OF_MEMORY|out of memory))*)";
constexpr char kDevice[] = "total memory: {size} free memory: {size}";

}  // namespace

std::string Background::Sentences() {
  std::string all = absl::StrJoin({kHint, kRefusal, kDevice}, "|");
  for (const Tool& tool : Playbook()) {
    for (const auto& [fact, phrase] : tool.anywhere) {
      absl::StrAppend(&all, "|", phrase);
    }
  }
  return all;
}

bool Background::Notice(const LogText& log) {
  const absl::string_view text = log.After(400);
  if (!any_.Begins(text)) return false;
  if (Phrase(kHint).Begins(text)) return true;
  if (Phrase(kRefusal).Begins(text)) {
    if (!first_refusal_) first_refusal_ = FindBytes(text, kRefusal);
    return true;
  }
  if (Phrase(kDevice).Begins(text)) {
    if (devices_.size() == kMaxDevices) return true;
    const Match device = *Phrase(kDevice).Find(text);
    devices_.push_back(
        {device.Number(1).value_or(0), device.Number(2).value_or(0)});
    return true;
  }
  for (const Tool& tool : Playbook()) {
    for (const auto& [fact, phrase] : tool.anywhere) {
      if (Phrase(phrase.c_str()).Begins(text)) facts_.insert(fact);
    }
  }
  return true;
}

void Background::AddTo(Incident& incident) const {
  incident.facts.insert(facts_.begin(), facts_.end());
  if (incident.figures.budget) AddDevice(incident.figures);
}

// TensorFlow takes a little less than was free, which picks out the device.
void Background::AddDevice(MemoryFigures& figures) const {
  const Device* closest = nullptr;
  for (const Device& device : devices_) {
    if (device.free_at_start >= figures.budget &&
        (closest == nullptr || device.free_at_start < closest->free_at_start)) {
      closest = &device;
    }
  }
  if (closest == nullptr) return;
  figures.capacity = closest->capacity;
  if (figures.reserved && !figures.growth_refused) {
    figures.device_free = ExcessOver(closest->free_at_start, *figures.reserved);
  }
}

std::optional<Incident> Background::DriverRefusal() const {
  if (!first_refusal_) return std::nullopt;
  return Incident{
      .format = {"cuda", "TensorFlow or XLA driver log"},
      .framework = kTensorFlow,
      .figures = {.requested = first_refusal_},
      .notes = {"The driver refused to grow the pool. The allocator then asks "
                "for less, so the program may have carried on."}};
}

}  // namespace headroom
