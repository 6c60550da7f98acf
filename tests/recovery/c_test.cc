// Recovery through the C interface. The default allocator has 64 MiB.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "headroom/bytes.h"
#include "headroom/headroom.h"
#include "headroom/micro_batcher_c.h"

namespace headroom {
namespace {

bool Fits(uint64_t bytes) {
  void* block = headroom_malloc(bytes, -1, nullptr);
  headroom_free(block, 0, -1, nullptr);
  return block != nullptr;
}

class CBatcherTest : public testing::Test {
 protected:
  CBatcherTest() {
    EXPECT_EQ(headroom_batcher_create(-1, nullptr, &batcher_), HEADROOM_OK);
  }
  ~CBatcherTest() override { headroom_batcher_destroy(batcher_); }

  int Run(int64_t items) {
    committed_ = 0;
    return headroom_batcher_run(batcher_, items, &steps_, &committed_,
                                &report_);
  }

  headroom_batcher* batcher_ = nullptr;
  int64_t committed_ = 0;
  headroom_batch_report report_ = {sizeof report_};
  headroom_batch_steps steps_ = {
      sizeof steps_,
      [](const headroom_piece* piece, void*) {
        return Fits(piece->size * kMiB) ? 0 : 1;
      },
      [](const headroom_piece* piece, void* committed) {
        *static_cast<int64_t*>(committed) += piece->size;
        return 0;
      },
      [](int64_t, int64_t size, void*) { return 3.0 * size; }};
};

TEST_F(CBatcherTest, CutsABatchByItsCostBeforeItFails) {
  ASSERT_EQ(Run(10), HEADROOM_OK);
  ASSERT_EQ(Run(150), HEADROOM_OK);
  EXPECT_EQ(committed_, 150);
  EXPECT_EQ(report_.pieces, 3);
  EXPECT_EQ(report_.setbacks, 0);
}

TEST_F(CBatcherTest, RecoversWithoutACost) {
  steps_.cost = nullptr;
  ASSERT_EQ(Run(150), HEADROOM_OK);
  EXPECT_EQ(committed_, 150);
  EXPECT_EQ(report_.setbacks, 1);
}

TEST_F(CBatcherTest, TellsItsErrorsApart) {
  steps_.compute = [](const headroom_piece*, void*) {
    return Fits(kGiB) ? 0 : 1;
  };
  EXPECT_EQ(Run(4), HEADROOM_OUT_OF_MEMORY);
  EXPECT_EQ(headroom_last_failure(nullptr), 1);
  steps_.compute = [](const headroom_piece*, void*) -> int {
    return Fits(kGiB) ? HEADROOM_OK : HEADROOM_OUT_OF_RANGE;
  };
  EXPECT_EQ(Run(4), HEADROOM_OUT_OF_RANGE);
  steps_.compute = [](const headroom_piece*, void*) {
    const int before = headroom_set_requests_optional(1);
    EXPECT_FALSE(Fits(kGiB));
    headroom_set_requests_optional(before);
    return 37;
  };
  EXPECT_EQ(Run(4), HEADROOM_INTERNAL);
  EXPECT_STREQ(headroom_last_error(), "compute returned 37 at size 4");
  steps_.compute = nullptr;
  EXPECT_EQ(Run(4), HEADROOM_INVALID_ARGUMENT);
}

TEST(CPressureTest, ACallbackReleasesACacheThatTagsAndRoomShow) {
  headroom_push_tag("cache");
  void* cache = headroom_malloc(40 * kMiB, -1, nullptr);
  headroom_pop_tag();
  uint64_t available = 0;
  ASSERT_EQ(headroom_available_bytes(-1, &available), HEADROOM_OK);
  EXPECT_EQ(available, 24 * kMiB);

  const auto release = [](const headroom_failure* failure, void* block) {
    EXPECT_EQ(failure->requested_bytes, 50 * kMiB);
    headroom_free(std::exchange(*static_cast<void**>(block), nullptr), 0, -1,
                  nullptr);
  };
  uint64_t id = 0;
  ASSERT_EQ(headroom_add_release_callback(-1, release, &cache, &id),
            HEADROOM_OK);
  EXPECT_TRUE(Fits(50 * kMiB));
  EXPECT_EQ(headroom_remove_release_callback(-1, id), HEADROOM_OK);

  std::map<std::string, headroom_tag_usage> tags;
  const auto note = [](const headroom_tag_usage* usage, void* out) {
    (*static_cast<decltype(tags)*>(out))[usage->name] = *usage;
  };
  ASSERT_EQ(headroom_visit_tags(-1, note, &tags), HEADROOM_OK);
  EXPECT_EQ(tags["cache"].bytes, 0);
  EXPECT_EQ(tags["cache"].peak_bytes, 40 * kMiB);
  tags.clear();
  ASSERT_EQ(headroom_reset_peaks(-1), HEADROOM_OK);
  ASSERT_EQ(headroom_visit_tags(-1, note, &tags), HEADROOM_OK);
  EXPECT_TRUE(tags.empty());
}

}  // namespace
}  // namespace headroom
