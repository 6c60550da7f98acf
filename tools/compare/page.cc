#include "tools/compare/page.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "headroom/bytes.h"
#include "tools/compare/comparison.h"
#include "tools/compare/contender.h"
#include "tools/compare/text.h"
#include "tools/model/timeline.h"

namespace headroom {
namespace {

// No text on the page comes from the input, so none needs escaping.
constexpr char kTemplate[] =
#include "page.html.inc"
    ;

// In the units of a chart's viewBox.
constexpr double kChartWidth = 880;
constexpr double kPlotLeft = 150;
constexpr double kPlotWidth = 600;
constexpr double kRowHeight = 28;

double Ratio(uint64_t part, uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

std::string Wrapped(const char* tag, const std::vector<std::string>& parts) {
  std::string html;
  for (const std::string& part : parts) {
    absl::StrAppend(&html, "<", tag, ">", part, "</", tag, ">");
  }
  return html;
}

std::string TableHtml(const Comparison& comparison) {
  std::vector<std::string> rows;
  for (const TableRow& row : Table(comparison)) {
    rows.push_back(Wrapped(rows.empty() ? "th" : "td", row));
  }
  return Wrapped("tr", rows);
}

const char* ColourOf(const Standing& standing) {
  return standing.entrant.models == nullptr ? "ours" : "peer";
}

// `share` is of the plot's width, here and below.
double X(double share) { return kPlotLeft + share * kPlotWidth; }

std::string Bar(const std::string& style, double share, double top,
                double height) {
  return absl::StrFormat(
      R"(<rect class="%s" x="%g" y="%g" width="%.1f" height="%g"/>)", style,
      kPlotLeft, top, std::max(1.0, share * kPlotWidth), height);
}

std::string LabelAfter(double share, double baseline,
                       const std::string& words) {
  return absl::StrFormat(R"(<text x="%.1f" y="%g">%s</text>)", X(share) + 6,
                         baseline, words);
}

// A row for each allocator, and then `footer` in a row of its own.
std::string Chart(const Comparison& comparison,
                  absl::FunctionRef<std::string(const Standing&)> draw_row,
                  const std::string& footer = "") {
  std::string rows;
  double top = 0;
  const auto add_row = [&](const char* title, const std::string& drawing) {
    absl::StrAppendFormat(
        &rows,
        R"svg(<g transform="translate(0 %g)"><text y="18">%s</text>%s</g>)svg",
        top, title, drawing);
    top += kRowHeight;
  };
  for (const Standing& standing : comparison.standings) {
    add_row(standing.entrant.title, draw_row(standing));
  }
  if (!footer.empty()) add_row("", footer);
  return absl::StrFormat(R"(<svg role="img" viewBox="0 0 %g %g">%s</svg>)",
                         kChartWidth, top, rows);
}

uint64_t HighestHeldFrom(const Comparison& comparison) {
  return std::ranges::max_element(comparison.standings, {},
                                  &Standing::held_from)
      ->held_from;
}

std::string WasteChart(const Comparison& comparison) {
  const uint64_t peak = comparison.job.script.peak_live_bytes;
  const uint64_t widest = HighestHeldFrom(comparison) - peak + 1;
  return Chart(comparison, [&](const Standing& standing) {
    std::string label = absl::StrFormat("%.2f%%", 100 * standing.waste);
    if (standing.held_from > standing.smallest) {
      absl::StrAppendFormat(&label, " to %.1f%%",
                            100 * Ratio(standing.held_from - peak, peak));
    }
    const double held = Ratio(standing.held_from - peak, widest);
    return Bar(absl::StrCat(ColourOf(standing), " faint"), held, 5, 18) +
           Bar(ColourOf(standing), Ratio(standing.smallest - peak, widest), 5,
               18) +
           LabelAfter(held, 18, label);
  });
}

std::string SizesChart(const Comparison& comparison) {
  const uint64_t low = comparison.standings.front().tried.begin()->first;
  const uint64_t span = (HighestHeldFrom(comparison) - low) * 5 / 4;
  const auto draw_row = [&](const Standing& standing) {
    std::string marks = absl::StrFormat(
        R"(<line class="faint" x1="%g" x2="%g" y1="14" y2="14"/>)", X(0), X(1));
    for (const auto& [size, completed] : standing.tried) {
      if (size > low + span) break;
      absl::StrAppendFormat(
          &marks,
          R"(<rect class="%s" x="%.1f" y="%d" width="2" height="9"><title>%s</title></rect>)",
          completed ? "fits" : "fails", X(Ratio(size - low, span)),
          completed ? 5 : 14, FormatBytes(size));
    }
    return marks;
  };
  std::string axis;
  for (int quarter = 0; quarter <= 4; ++quarter) {
    absl::StrAppendFormat(
        &axis, R"(<text x="%g" y="16" text-anchor="middle">%s</text>)",
        X(quarter / 4.0), FormatBytes(low + span * quarter / 4));
  }
  return Chart(comparison, draw_row, axis);
}

std::string DriverChart(const Comparison& comparison) {
  const auto length = [](const DriverBill& bill) {
    return std::log1p(bill.microseconds / 1000);
  };
  double longest = 1;
  for (const Standing& standing : comparison.standings) {
    longest =
        std::max({longest, length(standing.trial.cold),
                  length(standing.trial.repeated.value_or(DriverBill()))});
  }
  const auto bar = [&](const std::string& style, const DriverBill& bill,
                       double top) {
    const double share = length(bill) / longest;
    return Bar(style, share, top, 10) +
           LabelAfter(share, top + 9,
                      absl::StrFormat("%.1f ms", bill.microseconds / 1000));
  };
  return Chart(comparison, [&](const Standing& standing) {
    if (!standing.completed()) return LabelAfter(0, 18, "does not fit");
    const std::optional<DriverBill>& repeated = standing.trial.repeated;
    return bar(ColourOf(standing), standing.trial.cold, 2) +
           (repeated
                ? bar(absl::StrCat(ColourOf(standing), " faint"), *repeated, 14)
                : LabelAfter(0, 23, "fails when repeated"));
  });
}

// In a frame that is kColumns wide and 100 high. Each column shows its peak.
constexpr uint64_t kColumns = 400;
std::string Area(const char* style, const Timeline& timeline,
                 uint64_t Timeline::Point::* figure,
                 const Comparison& comparison) {
  const uint64_t calls = comparison.job.script.calls.size();
  std::string path = "M0 100";
  uint64_t highest = 0;
  uint64_t drawn = 0;
  uint64_t played = 0;
  for (const Timeline::Point& point : timeline.points()) {
    highest = std::max(highest, point.*figure);
    played = std::min(calls, played + timeline.stride());
    const uint64_t column = played * kColumns / calls;
    if (column == drawn) continue;
    absl::StrAppendFormat(&path, "V%.1fH%d",
                          100 - 100 * Ratio(highest, comparison.device_bytes),
                          column);
    drawn = column;
    highest = 0;
  }
  return absl::StrFormat(R"(<path class="%s" d="%sV100Z"/>)", style, path);
}

std::string TimelinePanels(const Comparison& comparison) {
  std::string html;
  for (const Standing& standing : comparison.standings) {
    const Timeline& timeline = standing.trial.timeline;
    std::string drawing =
        Area(ColourOf(standing), timeline, &Timeline::Point::reserved,
             comparison) +
        Area("live", timeline, &Timeline::Point::live, comparison);
    if (!standing.completed()) {
      const uint64_t column = timeline.points().size() * timeline.stride() *
                              kColumns / comparison.job.script.calls.size();
      absl::StrAppendFormat(
          &drawing,
          R"(<rect class="fails faint" x="%d" width="%d" height="100"/>)",
          std::min(column, kColumns - 2), kColumns);
    }
    absl::StrAppendFormat(
        &html,
        R"(<figure><figcaption>%s, at most %s</figcaption><svg role="img" viewBox="0 0 %d 100" preserveAspectRatio="none">%s</svg></figure>)",
        standing.entrant.title, FormatBytes(timeline.peak().reserved), kColumns,
        drawing);
  }
  return html;
}

}  // namespace

std::string ToPage(const Comparison& comparison) {
  std::vector<std::string> notes = comparison.job.notes;
  notes.insert(notes.begin(), absl::StrCat(comparison.job.format.title, ": ",
                                           comparison.job.Extent(), "."));
  return absl::StrReplaceAll(
      kTemplate, {{"{{verdict}}", Verdict(comparison)},
                  {"{{notes}}", Wrapped("p", notes)},
                  {"{{table}}", TableHtml(comparison)},
                  {"{{refusals}}", Wrapped("p", Refusals(comparison))},
                  {"{{footnotes}}", Wrapped("p", Footnotes(comparison))},
                  {"{{device}}", FormatBytes(comparison.device_bytes)},
                  {"{{waste}}", WasteChart(comparison)},
                  {"{{sizes}}", SizesChart(comparison)},
                  {"{{driver}}", DriverChart(comparison)},
                  {"{{timelines}}", TimelinePanels(comparison)}});
}

}  // namespace headroom
