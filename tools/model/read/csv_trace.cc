#include "tools/model/read/csv_trace.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "tools/model/read/block_reader.h"
#include "tools/model/read/csv_table.h"
#include "tools/model/read/rmm_csv.h"
#include "tools/model/recording.h"
#include "tools/model/recording_builder.h"

namespace headroom {
namespace {

constexpr size_t kLongestLine = 4096;
constexpr int kLinesBeforeHeader = 100;

using LineVisitor = absl::FunctionRef<void(absl::string_view, uint64_t number)>;

// A program that is killed leaves its last line half written. That is no fault,
// but it gets a note.
void ForEachLine(std::string text, BlockReader read_block, LineVisitor visit,
                 std::vector<std::string>& notes) {
  uint64_t number = 1;
  const auto check_length = [](size_t length) {
    if (length <= kLongestLine) return;
    throw std::invalid_argument(absl::StrCat(
        "it is over ", kLongestLine, " bytes or is not text; a trace is CSV"));
  };
  try {
    do {
      absl::string_view rest = text;
      for (size_t end; (end = rest.find('\n')) != rest.npos; ++number) {
        check_length(end);
        visit(rest.substr(0, end), number);
        rest.remove_prefix(end + 1);
      }
      text.erase(0, text.size() - rest.size());
      // It also leaves the NUL bytes that the file was grown with. One is kept
      // for now, so that text after them is still an error.
      if (text.ends_with('\0')) text.resize(text.find_last_not_of('\0') + 2);
      check_length(text.size());
    } while (read_block(text));
    if (text.ends_with('\0')) text.pop_back();
    try {
      visit(text, number);
    } catch (const UnfinishedLine&) {
      notes.push_back(absl::StrCat("The last line, ", number,
                                   ", is cut short and was left out."));
    }
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(
        absl::StrCat("line ", number, ": ", error.what()));
  }
}

Recording ReadRmmLog(std::string head, BlockReader read_block) {
  using Action = RmmCsv::Row::Action;
  RecordingBuilder builder({"rmm_csv", "Allocation trace", "line"}, "");
  RmmCsv csv;
  const auto add = [&](absl::string_view line, uint64_t number) {
    const std::optional<RmmCsv::Row> row = csv.Read(line);
    if (!row) return;
    const RecordingBuilder::Stamp stamp = {number, row->stream, row->time_us};
    const Recording::Block block = {row->pointer, row->bytes, row->bytes,
                                    row->owner.empty()
                                        ? Recording::kNoOwner
                                        : builder.OwnerNamed(row->owner)};
    if (row->action == Action::kAllocate) builder.Allocate(stamp, block);
    if (row->action == Action::kFree) builder.Free(stamp, block);
    if (row->action == Action::kFailure) {
      builder.Fail(stamp, {.requested = block.requested, .owner = block.owner});
    }
    ++builder.recording().records;
  };
  ForEachLine(std::move(head), read_block, add, builder.recording().notes);
  return std::move(builder).Finish();
}

enum BufferColumn : size_t { kLower, kUpper, kLength, kId };
CsvTable BufferTable() { return {{"lower", "upper", "size", "id"}, 3}; }

// Each buffer is live from `lower` until just before `upper`.
Recording ReadBufferList(std::string head, BlockReader read_block) {
  struct Edge {
    uint64_t time;
    bool begins;  // At one time, the ends come first.
    uint64_t line;
    uint64_t bytes;
  };
  RecordingBuilder builder({"minimalloc_csv", "minimalloc buffers", "line"},
                           "");
  CsvTable table = BufferTable();
  std::vector<Edge> edges;
  const auto add = [&](absl::string_view line, uint64_t number) {
    if (!table.Read(line)) return;
    if (absl::EqualsIgnoreCase(table.Field(kId), "total")) {
      table.Reject(kId, "looks like a row of sums; remove or rename it");
    }
    const uint64_t lower = table.Decimal(kLower);
    const uint64_t upper = table.Decimal(kUpper);
    const uint64_t bytes = table.Decimal(kLength);
    if (upper < lower) table.Reject(kUpper, "is below lower");
    if (edges.size() >= RecordingBuilder::kMaxEvents) {
      throw std::invalid_argument(RecordingBuilder::kTooManyEvents);
    }
    if (upper == lower) return;
    edges.push_back({lower, true, number, bytes});
    edges.push_back({upper, false, number, bytes});
  };
  ForEachLine(std::move(head), read_block, add, builder.recording().notes);

  std::ranges::sort(edges, {}, [](const Edge& edge) {
    return std::tie(edge.time, edge.begins, edge.line);
  });
  builder.recording().records = edges.size();
  for (const Edge& edge : edges) {
    const Recording::Block block = {edge.line, edge.bytes, edge.bytes};
    if (edge.begins) {
      builder.Allocate({.position = edge.line}, block);
    } else {
      builder.Free({.position = edge.line}, block);
    }
  }
  return std::move(builder).Finish();
}

using CsvReader = Recording (*)(std::string head, BlockReader);

// Null if no header is among the first lines.
CsvReader ReaderFor(absl::string_view head) {
  RmmCsv log;
  CsvTable buffers = BufferTable();
  int lines = 0;
  for (absl::string_view line : absl::StrSplit(head, '\n')) {
    line = line.substr(0, kLongestLine);
    if (absl::StrContains(absl::StripAsciiWhitespace(line), '\r')) {
      throw std::invalid_argument(
          "lines end in CR alone; save the file with LF or CRLF");
    }
    log.Read(line);
    buffers.Read(line);
    if (log.has_header()) return ReadRmmLog;
    if (buffers.has_header()) return ReadBufferList;
    if (++lines == kLinesBeforeHeader) break;
  }
  return nullptr;
}

}  // namespace

bool StartsCsvTrace(absl::string_view head) try {
  return ReaderFor(head) != nullptr;
} catch (const std::invalid_argument&) {
  return false;
}

Recording ReadCsvTrace(std::string head, BlockReader read_block) {
  if (const CsvReader read = ReaderFor(head))
    return read(std::move(head), read_block);
  throw std::invalid_argument(
      "not an RMM trace, which is CSV with the header "
      "Thread,Time,Action,Pointer,Size,Stream. Nor is it minimalloc's "
      "id,lower,upper,size, or a PyTorch pickle, or JSON from its first "
      "character");
}

}  // namespace headroom
