// Trains a next-character model on paragraphs of varying length, in too little
// memory, and checks every gradient against that of the unsplit batch.
//
//   train_text /usr/share/common-licenses/GPL-3
//
// It computes on the host backend, so it needs no GPU.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "headroom/micro_batcher.h"
#include "headroom/options.h"
#include "headroom/status_macros.h"

namespace {

using headroom::Allocator;
using headroom::Piece;
using Texts = std::span<const std::string>;

constexpr size_t kLetters = 128;
constexpr size_t kLongestText = 2048;
constexpr int64_t kBatch = 24;
constexpr int kSteps = 30;
constexpr double kRate = 50;

// Sums over tokens, not means: pieces differ in their tokens, so weighting
// their means by `piece.weight`, their share of the items, would be wrong.
struct Sums {
  void Add(const Sums& other) {
    tokens += other.tokens;
    loss += other.loss;
    for (size_t i = 0; i < gradient.size(); ++i) {
      gradient[i] += other.gradient[i];
    }
  }

  double tokens = 0;
  double loss = 0;
  std::vector<double> gradient = std::vector<double>(kLetters * kLetters);
};

size_t Longest(Texts texts) {
  return std::ranges::max_element(texts, {}, &std::string::size)->size();
}

size_t Letter(char c) { return static_cast<unsigned char>(c) % kLetters; }

// Holds a padded tensor of [text, position, letter] between the two passes.
absl::StatusOr<Sums> Backpropagate(Allocator& allocator,
                                   const std::vector<float>& weights,
                                   Texts texts) {
  const size_t longest = Longest(texts);
  HEADROOM_ASSIGN_OR_RETURN(
      const headroom::Buffer odds,
      allocator.Allocate(texts.size() * longest * kLetters * sizeof(float)));
  const auto for_each_token = [&](auto visit) {
    for (size_t text = 0; text < texts.size(); ++text) {
      for (size_t at = 0; at + 1 < texts[text].size(); ++at) {
        visit(Letter(texts[text][at]) * kLetters, Letter(texts[text][at + 1]),
              odds.as<float>() + (text * longest + at) * kLetters);
      }
    }
  };
  for_each_token([&](size_t row, size_t /*next*/, float* out) {
    for (size_t i = 0; i < kLetters; ++i) out[i] = std::exp(weights[row + i]);
  });
  Sums sums;
  for_each_token([&](size_t row, size_t next, const float* in) {
    double total = 0;
    for (size_t i = 0; i < kLetters; ++i) total += in[i];
    for (size_t i = 0; i < kLetters; ++i) {
      sums.gradient[row + i] += in[i] / total;
    }
    sums.gradient[row + next] -= 1;
    sums.loss -= std::log(in[next] / total);
    ++sums.tokens;
  });
  return sums;
}

absl::StatusOr<std::vector<std::string>> ReadParagraphs(const char* path) {
  std::ifstream file(path);
  std::vector<std::string> paragraphs(1);
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || paragraphs.back().size() >= kLongestText) {
      paragraphs.emplace_back();
    }
    paragraphs.back() += line.substr(0, kLongestText) + '\n';
  }
  std::erase_if(paragraphs, [](const auto& text) { return text.size() < 2; });
  if (paragraphs.empty()) {
    return absl::InvalidArgumentError(std::string("no text in ") + path);
  }
  return paragraphs;
}

double LargestDifference(const Sums& a, const Sums& b) {
  double largest = 0;
  for (size_t i = 0; i < a.gradient.size(); ++i) {
    largest = std::max(
        largest, std::abs(a.gradient[i] / a.tokens - b.gradient[i] / b.tokens));
  }
  return largest;
}

absl::Status Train(const char* path) {
  HEADROOM_ASSIGN_OR_RETURN(const auto paragraphs, ReadParagraphs(path));
  headroom::Options options = {.backend = headroom::BackendKind::kHost};
  HEADROOM_ASSIGN_OR_RETURN(const auto roomy, Allocator::Create(options));
  options.limit = 4 * headroom::kMiB;
  HEADROOM_ASSIGN_OR_RETURN(const auto tight, Allocator::Create(options));

  headroom::MicroBatcher batcher(*tight);
  std::vector<float> weights(kLetters * kLetters);
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed)
  for (int step = 0; step < kSteps; ++step) {
    std::vector<std::string> batch(kBatch);
    for (auto& text : batch) text = paragraphs[random() % paragraphs.size()];

    Sums total;
    // A piece is padded to its longest text.
    const auto cost = [&](int64_t offset, int64_t size) -> double {
      return size * Longest(Texts(batch).subspan(offset, size));
    };
    const auto compute = [&](const Piece& piece) {
      return Backpropagate(*tight, weights,
                           Texts(batch).subspan(piece.offset, piece.size));
    };
    const auto commit = [&](const Piece&, const Sums& sums) {
      total.Add(sums);
    };
    HEADROOM_ASSIGN_OR_RETURN(const headroom::BatchReport report,
                              batcher.Run(kBatch, cost, compute, commit));

    HEADROOM_ASSIGN_OR_RETURN(const Sums unsplit,
                              Backpropagate(*roomy, weights, batch));
    const double difference = LargestDifference(total, unsplit);
    std::cout << "step " << step << ": loss " << total.loss / total.tokens
              << ", " << report.pieces << " piece(s), "
              << report.setbacks.size() << " failure(s), " << difference
              << " from the unsplit gradient\n";
    if (difference > 1e-9) return absl::InternalError("the gradients differ");
    for (size_t i = 0; i < weights.size(); ++i) {
      weights[i] -= kRate * total.gradient[i] / total.tokens;
    }
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? Train(argv[1])
                : absl::InvalidArgumentError("usage: train_text TEXT_FILE");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
