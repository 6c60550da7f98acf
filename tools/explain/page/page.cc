#include "tools/explain/page/page.h"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tools/explain/explanation.h"
#include "tools/explain/page/page_data.h"

namespace headroom {
namespace {

// page.html, into which the build has put the styles and the scripts.
constexpr char kTemplate[] =
#include "page.html.inc"
    ;

}  // namespace

std::string ToPage(const Explanation& explanation) {
  return absl::StrReplaceAll(kTemplate,
                             {{"{{report}}", PageData(explanation)}});
}

absl::Status WritePage(const Explanation& explanation,
                       const std::string& path) {
  std::ofstream file(path, std::ios::binary);
  file << ToPage(explanation);
  file.close();
  if (file) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "cannot write the page to ", path, ": ", std::strerror(errno)));
}

}  // namespace headroom
