// The JSON form of snapshots and failures. docs/formats.md describes it.

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "allocator/report/failure_json.h"
#include "headroom/diagnosis.h"
#include "headroom/out_of_memory.h"
#include "headroom/snapshot.h"
#include "headroom/statistics.h"

namespace headroom {

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage): the
// library finds these by name, in the namespace of their types. A key that
// is missing leaves its field at the default, and an unknown one is passed
// over.
static void to_json(nlohmann::json& json, Cause cause) {
  json = CauseName(cause);
}
static void from_json(const nlohmann::json& json, Cause& cause) {
  cause = CauseFromName(json.get<std::string>()).value_or(Cause::kUndetermined);
}
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(OwnerUsage, name, bytes, blocks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Snapshot::Bin, min_size,
                                                live_chunks, live_bytes,
                                                free_chunks, free_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(
    OutOfMemory, cause, backend, device, remaps, tag, requested_bytes,
    limit_bytes, capacity_bytes, device_free_bytes, reserved_bytes,
    in_use_bytes, cached_bytes, pending_bytes, graph_bytes, largest_free_bytes,
    shortfall_bytes, largest_owners, whole_page_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(
    Statistics, limit_bytes, reserved_bytes, in_use_bytes, cached_bytes,
    pending_bytes, graph_bytes, live_blocks, physical_handles,
    peak_in_use_bytes, peak_reserved_bytes, allocations, failures, driver_calls,
    remapped_bytes, stream_waits, synchronizations, driver_microseconds)
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)

namespace {

using Json = nlohmann::json;

constexpr char kDumpFormat[] = "headroom-dump";
constexpr int kDumpVersion = 1;
constexpr std::array kStateNames = {"live", "free", "pending"};

// Tags are arbitrary bytes, and a dump must not fail over one.
std::string Serialize(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void Require(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

uint64_t ReadCount(const Json& json) {
  Require(json.is_number_unsigned(), "a size is not a whole number");
  return json.get<uint64_t>();
}

// Addresses are strings because JavaScript's numbers end at 2^53.
uint64_t ReadHex(const std::string& text) {
  uint64_t value = 0;
  Require(absl::SimpleHexAtoi(text, &value), "an address is not hexadecimal");
  return value;
}

// The chunks are nearly all of a dump, so they are streamed in both directions.
// A tree of a million would need a gigabyte, at the very moment when the
// program is short of memory.
using Writer = rapidjson::Writer<rapidjson::StringBuffer>;

void WriteField(const char* key, const Json& value, Writer& writer) {
  const std::string text = Serialize(value);
  writer.Key(key);
  writer.RawValue(text.data(), text.size(), rapidjson::kObjectType);
}

void WriteRegion(const Snapshot::Region& region, Writer& writer) {
  writer.StartObject();
  WriteField("address", absl::StrCat("0x", absl::Hex(region.address)), writer);
  WriteField("size", region.size, writer);
  WriteField("stream", absl::StrCat("0x", absl::Hex(region.stream)), writer);
  WriteField("small", region.small, writer);
  WriteField("graph", region.graph, writer);
  writer.Key("chunks");
  writer.StartArray();
  for (const Snapshot::Chunk& chunk : region.chunks) {
    writer.StartArray();
    writer.String(kStateNames[static_cast<size_t>(chunk.state)]);
    writer.Uint64(chunk.size);
    writer.Uint64(chunk.requested);
    writer.Uint(chunk.owner);
    writer.EndArray();
  }
  writer.EndArray();
  writer.EndObject();
}

Snapshot::Chunk ReadChunk(const Json& json) {
  Require(json.size() >= 4 && json[0].is_string() &&
              json[1].is_number_unsigned() && json[2].is_number_unsigned() &&
              json[3].is_number_unsigned(),
          "a chunk is not a state and three whole numbers");
  const auto* state =
      std::ranges::find(kStateNames, json[0].get_ref<const std::string&>());
  Require(state != kStateNames.end(), "a chunk has an unknown state");
  return {.size = ReadCount(json[1]),
          .requested = ReadCount(json[2]),
          .owner = static_cast<uint32_t>(
              std::min<uint64_t>(ReadCount(json[3]), UINT32_MAX)),
          .state = static_cast<Snapshot::State>(state - kStateNames.begin())};
}

Snapshot::Region ReadRegion(const Json& json,
                            std::vector<Snapshot::Chunk> chunks) {
  Snapshot::Region region = {.address = ReadHex(json.value("address", "0")),
                             .stream = ReadHex(json.value("stream", "0")),
                             .small = json.value("small", false),
                             .graph = json.value("graph", false),
                             .chunks = std::move(chunks)};
  for (Snapshot::Chunk& chunk : region.chunks) {
    chunk.address = region.address + region.size;
    Require(chunk.address + chunk.size > chunk.address,
            "a chunk has an impossible size");
    region.size += chunk.size;
  }
  Require(!json.contains("size") || ReadCount(json["size"]) == region.size,
          "a region's chunks do not add up to its size");
  return region;
}

// Returns the tree without its regions, which go into `regions` as they end.
Json ParseDump(std::string_view text,
               std::vector<Snapshot::Region>& regions) try {
  using Event = Json::parse_event_t;
  enum Depth { kField = 1, kRegion, kRegionField, kChunk, kDeepest = 32 };
  // The parser looks through a list again at each record that it adds to it.
  constexpr size_t kMaxRecords = 10'000;
  size_t records = 0;
  bool in_regions = false;
  bool in_chunks = false;
  std::vector<Snapshot::Chunk> chunks;
  const auto keep = [&](int depth, Event event, const Json& value) {
    Require(depth < kDeepest, "it nests over the limit of 32 deep");
    if (event == Event::key) {
      if (depth == kField) in_regions = value == "regions";
      if (depth <= kRegionField) in_chunks = in_regions && value == "chunks";
    } else if (in_chunks && depth == kChunk && event == Event::array_end) {
      chunks.push_back(ReadChunk(value));
      return false;
    } else if (in_regions && depth == kRegion) {
      if (event != Event::object_end) return true;
      regions.push_back(ReadRegion(value, std::exchange(chunks, {})));
      return false;
    } else if (event == Event::object_start && depth > kField) {
      return ++records <= kMaxRecords;
    }
    return true;
  };
  return Json::parse(text, keep);
} catch (const Json::parse_error& error) {
  // The library's own message would quote the input, however long.
  throw std::invalid_argument(
      absl::StrCat("it is cut short, or is not JSON, at byte ", error.byte));
}

Snapshot ReadSnapshot(std::string_view text) {
  Snapshot snapshot;
  const Json json = ParseDump(text, snapshot.regions);
  Require(json.is_object() && json.value("format", "") == kDumpFormat,
          R"(it lacks "format": "headroom-dump")");
  Require(ReadCount(json.value("version", Json(1U))) <= kDumpVersion,
          "it was written by a newer Headroom");
  snapshot.backend = json.value("backend", "");
  snapshot.device = json.value("device", 0);
  snapshot.statistics = json.value("statistics", Statistics());
  if (const Json failure = json.value("failure", Json()); !failure.is_null()) {
    snapshot.failure = failure.get<OutOfMemory>();
  }
  const bool has_owners = json.contains("owners");
  if (has_owners) json["owners"].get_to(snapshot.owners);
  for (Snapshot::Region& region : snapshot.regions) {
    for (Snapshot::Chunk& chunk : region.chunks) {
      if (!has_owners) chunk.owner = 0;
      Require(chunk.owner < snapshot.owners.size(),
              "a chunk has an unknown owner");
    }
  }
  return snapshot;
}

}  // namespace

std::string FailureToJson(const OutOfMemory& failure) {
  return Serialize(failure);
}

std::optional<OutOfMemory> FailureFromJson(const std::string& json) try {
  return Json::parse(json).get<OutOfMemory>();
} catch (const Json::exception&) {
  return std::nullopt;
}

std::string Snapshot::ToJson() const {
  rapidjson::StringBuffer text;
  Writer writer(text);
  writer.StartObject();
  WriteField("format", kDumpFormat, writer);
  WriteField("version", kDumpVersion, writer);
  WriteField("backend", backend, writer);
  WriteField("device", device, writer);
  WriteField("failure", failure ? Json(*failure) : Json(), writer);
  WriteField("statistics", statistics, writer);
  WriteField("bins", Bins(), writer);
  WriteField("owners", owners, writer);
  writer.Key("regions");
  writer.StartArray();
  for (const Region& region : regions) WriteRegion(region, writer);
  writer.EndArray();
  writer.EndObject();
  text.Put('\n');
  return {text.GetString(), text.GetSize()};
}

absl::StatusOr<Snapshot> Snapshot::FromJson(std::string_view json) try {
  return ReadSnapshot(json);
} catch (const std::exception& error) {
  return absl::InvalidArgumentError(
      absl::StrCat("not a readable Headroom dump: ", error.what()));
}

}  // namespace headroom
