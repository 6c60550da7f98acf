// The words that give each kind of message away.

#ifndef HEADROOM_TOOLS_EXPLAIN_LOG_SIGNATURES_H_
#define HEADROOM_TOOLS_EXPLAIN_LOG_SIGNATURES_H_

#include <string>
#include <vector>

#include "tools/explain/incident.h"
#include "tools/explain/log/log_text.h"
#include "tools/explain/log/phrase.h"

namespace headroom {

// How much a message tells. One failure often leaves several, in any order.
enum class Rank {
  kNothing,
  kOtherError,
  kHealthyDump,
  kBareWords,  // "Out of memory", with no word of where.
  kWarning,
  kLibraryStart,
  kLookAlike,
  kCudaError,
  kFramework,   // It names the framework, but may have no figures.
  kTool,        // In the words of a tool that the playbook lists.
  kRequest,     // It gives the size of the request, and a dump may follow.
  kPartOfDump,  // The log begins in the middle of one.
  kFigures,
};

struct Signature {
  Signature(Rank rank, Incident (*read)(LogText&),
            const std::vector<std::string>& wordings);

  Rank rank;
  Incident (*read)(LogText&);
  std::string words;  // A Phrase that matches each of the wordings.
};

// Where two match at one place, the first wins.
const std::vector<Signature>& Signatures();

// The words with which a program says that it carried on after a failure.
Phrase Recoveries();

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_LOG_SIGNATURES_H_
