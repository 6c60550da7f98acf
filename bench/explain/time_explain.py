"""Times the command on generated inputs, small and large.

Usage: time_explain.py PATH/TO/headroom [KIND...]

Exits with 1 if a target is missed. Needs 1 GB of temporary space.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

MB = 1_000_000

# Reading a pixel back makes the drawing happen.
FRAME_TIMER = """<script>
const loaded = performance.now();
function time(view, act) {
  const start = performance.now();
  for (let i = 0; i < 50; ++i) {
    act(i);
    view.draw();
    view.context.getImageData(0, 0, 1, 1);
  }
  return ((performance.now() - start) / 50).toFixed(1);
}
const {map, memory, timeline} = explorer;
const view = timeline ?? map;
document.title = `${memory.count} blocks and ${memory.end} events: ` +
    `loads in ${loaded.toFixed()} ms, ` +
    `${time(view, () => view.zoom(0.99, view.total / 2))} ms a frame, ` +
    `${time(map, (i) => explorer.goTo(Math.round(i * memory.end / 50)))} ms a click`;
</script>"""


@dataclass
class Case:
    kind: str
    sizes: list[int]
    commands: list[str]
    # Targets, for the first command at the last size.
    seconds: float = float("inf")
    mebibytes: float = float("inf")


EXPLAIN = "explain input"
PAGE = "explain input --html page.html"
TOP = "top input --once"
REPLAYS = ["replay input", "replay input --html page.html"]
CASES = [
    Case("training_log", [MB // 10, 100 * MB, 1000 * MB], [EXPLAIN], 10, 200),
    Case("repeated_failures", [100 * MB, 1000 * MB], [EXPLAIN], 10, 200),
    Case("recovered_failures", [100 * MB, 1000 * MB], [EXPLAIN], 10, 200),
    Case("one_bfc_dump", [MB, 10 * MB, 1000 * MB], [EXPLAIN], 10, 200),
    Case("snapshot", [10 * MB, 100 * MB], [EXPLAIN, PAGE, *REPLAYS], 3),
    Case("headroom_dump", [10 * MB, 100 * MB], [EXPLAIN, PAGE], 3),
    Case("rmm_trace", [10 * MB, 100 * MB], REPLAYS),
    Case("random_trace", [3 * MB], ["compare input"], 5),
    Case("random_trace", [30 * MB], ["compare input"], 50),
    Case("profiler_trace", [50 * MB, 500 * MB], ["replay input"], 10, 400),
    Case("owned_trace", [6 * MB, 60 * MB, 600 * MB], [EXPLAIN, PAGE, TOP], 10),
]
# About 100,000 and 1,000,000 blocks, and as many events.
PAGES = [("headroom_dump", 25 * MB // 10), ("headroom_dump", 25 * MB)]
PAGES += [("owned_trace", 6 * MB), ("owned_trace", 60 * MB)]


def write_input(kind: str, size: int) -> None:
    # In a process of its own, or its memory would count as the command's.
    script = Path(__file__).with_name("inputs.py")
    subprocess.run([sys.executable, script, kind, str(size), "input"], check=True)


def measure(headroom: Path, command: str) -> tuple[float, float, float]:
    """Returns the wall seconds, the CPU seconds and the peak MiB."""
    start = time.perf_counter()
    child = subprocess.Popen([headroom, *command.split()], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"headroom {command} failed")
    cpu = usage.ru_utime + usage.ru_stime
    return time.perf_counter() - start, cpu, usage.ru_maxrss / 1024


def run_case(headroom: Path, case: Case) -> bool:
    met = True
    for size in case.sizes:
        write_input(case.kind, size)
        for command in case.commands:
            wall, cpu, peak = measure(headroom, command)
            judged = size == case.sizes[-1] and command == case.commands[0]
            missed = judged and (wall > case.seconds or peak > case.mebibytes)
            met = met and not missed
            print(
                f"{case.kind:19}{os.path.getsize('input') / MB:7.1f} MB  {command:31}"
                f"{wall:6.2f} s {cpu:6.2f} s CPU {peak:5.0f} MiB{' MISSED' * missed}",
                flush=True,
            )
    return met


def time_page(headroom: Path, kind: str, size: int) -> None:
    write_input(kind, size)
    measure(headroom, PAGE)
    page = Path("page.html").resolve()
    page.write_text(page.read_text() + FRAME_TIMER)
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking"
    flags += " --user-data-dir=profile --window-size=1200,1000 --dump-dom"
    dom = subprocess.check_output(
        ["chromium", *flags.split(), page.as_uri()], stderr=subprocess.DEVNULL
    )
    print("page of", re.findall("<title>(.*)</title>", dom.decode())[0])


def main() -> int:
    headroom = Path(sys.argv[1]).resolve()
    kinds = sys.argv[2:] or [*(case.kind for case in CASES), "page"]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        met = [run_case(headroom, case) for case in CASES if case.kind in kinds]
        if "page" in kinds and shutil.which("chromium"):
            for kind, size in PAGES:
                time_page(headroom, kind, size)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
