// What a log says away from its failure: settings, devices, further failures.

#ifndef HEADROOM_TOOLS_EXPLAIN_LOG_BACKGROUND_H_
#define HEADROOM_TOOLS_EXPLAIN_LOG_BACKGROUND_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headroom/diagnosis.h"
#include "tools/explain/incident.h"
#include "tools/explain/log/log_text.h"
#include "tools/explain/log/phrase.h"

namespace headroom {

class Background {
 public:
  // Matches every sentence that Notice() understands.
  static std::string Sentences();

  // Takes in the sentence at the log's position, if it is one of those.
  bool Notice(const LogText& log);
  void AddTo(Incident& incident) const;

  // TensorFlow retries with less when the driver refuses it, so that is a
  // failure only if the log has nothing better.
  std::optional<Incident> DriverRefusal() const;

 private:
  struct Device {
    uint64_t capacity = 0;
    uint64_t free_at_start = 0;
  };

  void AddDevice(MemoryFigures& figures) const;

  Phrase any_ = Sentences().c_str();
  Facts facts_;
  std::vector<Device> devices_;
  std::optional<uint64_t> first_refusal_;
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_LOG_BACKGROUND_H_
