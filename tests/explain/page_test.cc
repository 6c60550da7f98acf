// The page, in a headless browser.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/explain/inputs.h"
#include "tests/support/shell.h"

namespace headroom {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// What a test's script can do to the page.
constexpr char kUser[] = R"(
  const seen = [];
  onerror = (error) => document.documentElement.replaceChildren(error);
  const text = (id) => seen.push(byId(id).innerText.replace(/\s+/g, ' ').trim());
  function act(id, type, x, y, options) {
    const box = byId(id).getBoundingClientRect();
    byId(id).dispatchEvent(new WheelEvent(type, {
      clientX: box.left + x * box.width, clientY: box.top + y * box.height, ...options}));
  }
  function hover(id, x, y) {
    act(id, 'pointermove', x, y);
    text('tooltip');
  }
  function pixel(id, x, y) {
    const canvas = byId(id);
    seen.push(canvas.getContext('2d').getImageData(x * canvas.width, y * canvas.height, 1, 1).data.join());
  }
)";

class PageTest : public testing::Test {
 protected:
  void SetUp() override {
    if (Shell("command -v chromium").exit_code != 0)
      GTEST_SKIP() << "no chromium";
  }

  // Writes the page with a `headroom` command, and runs `script` in it. Returns
  // what the script saw, a line each.
  std::string Visit(const std::string& command, const char* script) {
    const std::string path = ScratchPath("page.html");
    EXPECT_EQ(Shell(absl::StrCat("headroom ", command, " --html ", path)).err,
              "");
    const std::string page = ReadFile(path);
    EXPECT_THAT(page,
                AllOf(HasSubstr("default-src 'none'"), Not(HasSubstr("://"))));
    WriteScratch(
        "page.html",
        absl::StrCat(
            page, "<script>", kUser, script,
            R"(document.documentElement.replaceChildren(seen.join('\n'));</script>)"));
    // The sandbox cannot start in most containers.
    const ShellResult result = Shell(
        absl::StrCat("chromium --headless --no-sandbox --disable-gpu "
                     "--disable-background-networking "
                     "--window-size=1200,1400 --user-data-dir=",
                     ScratchPath("profile"), " --dump-dom file://", path));
    EXPECT_EQ(result.exit_code, 0) << result.err;
    return result.out.substr(0, 4000);
  }
};

TEST_F(PageTest, ShowsTheVerdictMapOwnersGapsAndTimeInBothThemes) {
  EXPECT_THAT(Visit("explain " + Pickled("page.pickle", "fragmented()"), R"(
      text('headline'); text('owners'); text('gaps');
      hover('map', 0.5, 0.06);
      hover('map', 0.6, 0.31);
      hover('timeline', 0.35, 0.5);
      text('events');
      pixel('map', 0.5, 0.08);
      pixel('map', 0.5, 0.95);
      byId('theme').click();
      pixel('map', 0.5, 0.08);)"),
              HasSubstr(R"(The free memory is in pieces
model.py:12 weights 36.00 MiB 1 block model.py:12 cache 4.00 MiB 1 block
16 MiB and up 60.00 MiB 2 gaps
Free 30.00 MiB at 0x7f0000000000
model.py:12 cache 4.00 MiB at 0x7f0001e00000 Stands between free blocks
event 2 70.00 MiB in use 100.00 MiB reserved model.py:12 step: 30.00 MiB
event 1 allocate 30.00 MiB model.py:12 step event 2 allocate 4.00 MiB model.py:12 cache event 4 free 30.00 MiB model.py:12 step event 5 refused 40.00 MiB model.py:12 attention
230,233,238,255
53,115,201,255
42,50,64,255<)"));
}

TEST_F(PageTest, ZoomsToOneOfAHundredThousandBlocksWhoseNameStaysText) {
  std::vector<std::pair<std::string, uint64_t>> blocks(50'000, {"filler", 512});
  blocks.front().first =
      "</script><img src=x onerror=seen.push(1)><!--{{report}}";
  EXPECT_THAT(
      Visit("explain " + WriteScratch("many.json", DumpWith(blocks).ToJson()),
            R"(
      text('map-summary');
      hover('map', 0.01, 0.01);
      act('map', 'wheel', 0.002, 0.01, {deltaY: -4000});
      for (let i = 0; i < 99; ++i) byId('map').dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowLeft'}));
      hover('map', 0.01, 0.01);
      seen.push(`${document.images.length} images`);)"),
      AllOf(HasSubstr("100,000 blocks in 1 region"),
            HasSubstr("\n&lt;/script&gt;&lt;img src=x "
                      "onerror=seen.push(1)&gt;&lt;!--{{report}} "
                      "512 B at 0x40000000\n0 images<")));
}

TEST_F(PageTest, AClickMovesEverythingToThatMomentAndOpensABlock) {
  EXPECT_THAT(
      Visit("explain " + Trained("--leak 8"), R"(
      text('leaks'); text('moment');
      for (let i = 0; i < 40; ++i) act('timeline', 'wheel', 0, 0.5, {deltaY: -400});
      act('timeline', 'click', 2.5 / 8, 0.5);
      text('moment'); text('owners');
      byId('forward').click();
      text('owners');
      act('map', 'click', 0.001, 0.01);
      text('detail-section');
      byId('to-peak').click();
      byId('owners').rows[0].click();
      text('detail-section');
      for (const value of ['category', 'stream']) {
        Object.assign(byId('group'), {value}).dispatchEvent(new Event('change'));
        text('owners');
      })"),
      AllOf(HasSubstr(R"(train.py:6 log 8.00 MiB a step, for 4 steps
At event 482, in the forward pass: 1.02 GiB in use
At event 2, in the setup phase: 20.00 MiB in use
model.py:3 __init__ 20.00 MiB 2 blocks
model.py:3 __init__ 30.00 MiB 3 blocks
model.py:3 __init__ 10.00 MiB at 0x7f0000000000, default stream, parameters. Allocated at event 1, and never freed. /src/model.py:3)"),
            HasSubstr("From 1 stack. 512.00 MiB in 16 blocks "
                      "/env/site-packages/einops"),
            HasSubstr(
                "optimizer state 320.00 MiB 16 blocks parameters 160.00 MiB"),
            HasSubstr("stream 0x7 1.00 MiB 1 block")));
}

TEST_F(PageTest, ReplayWritesTheSamePage) {
  const std::string trace = WriteScratch(
      "trace.csv",
      "Action,Pointer,Size\nallocate,0x1,6291456\nallocate,0x2,4194304\n");
  EXPECT_THAT(Visit("replay --limit 8MiB " + trace,
                    "text('arithmetic'); hover('timeline', 0.1, 0.5);"),
              HasSubstr("4.00 MiB requested + 6.00 MiB in use exceeds the 8.00 "
                        "MiB available by 2.00 MiB.\n"
                        "event 0 6.00 MiB in use"));
}

}  // namespace
}  // namespace headroom
