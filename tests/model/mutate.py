"""Removes each of the pool's waits and marks in turn. Random programs must notice.

It works on a copy of the sources, and loads each result into the dev build's soak.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# What is lost, the file in allocator/pool, the code, and what takes its place.
MUTATIONS = [
    (
        "the wait for a lender",
        "miss.cc",
        "!miss.pool.fences.OrderAfter(miss.stream, *fence)",
        "false",
    ),
    (
        "the wait for an alias's pages",
        "miss.cc",
        "!miss.pool.fences.OrderAfter(miss.stream, taken->fence)",
        "false",
    ),
    (
        "the wait for early frees",
        "arena.cc",
        "!fences_.OrderAfter(state, early_work_)",
        "false",
    ),
    ("early frees in an arena's fence", "arena.cc", "fence.Add(early_work_);", ""),
    (
        "the record at a detach",
        "arena.cc",
        "recorded = fences_.streams().Record(free_event_, stream_);",
        "recorded;",
    ),
    (
        "the record at an unattached free",
        "arena.cc",
        "fences_.streams().Record(free_event_, stream_).ok()",
        "true",
    ),
    (
        "the new event after an attached free",
        "arena.cc",
        "frees == frees_in_own_work_",
        "frees_in_own_work_ > 0",
    ),
    ("the query before a change of streams", "arena.cc", " || !fence->empty()", ""),
    ("a graph's hold on its blocks", "arena.cc", "fence.graphs.push_back(graph_)", ""),
    (
        "the query before a reuse or a release",
        "fence_queue.h",
        "fences_.Finished(item.fence) && ",
        "",
    ),
    (
        "the query before an alias goes",
        "aliases.cc",
        "!fences_.Finished(alias->last_work)",
        "false",
    ),
    (
        "the end of an alias that lost a page",
        "cache.cc",
        "aliases_.Forget(claim.range());",
        "",
    ),
    (
        "the fence on moved pages",
        "cache.cc",
        "FreeEarly(chunk, pages.fence)",
        "MakeFree(chunk)",
    ),
    (
        "the fence on an alias's loans",
        "deferred_frees.cc",
        "{loan, entry->fence}",
        "{loan, {}}",
    ),
    (
        "the work before a capture",
        "fences.cc",
        "fence.unrecorded.push_back(state);",
        "",
    ),
    ("the wait for the device", "fences.cc", "HEADROOM_RETURN_IF_ERROR(wait());", ""),
]


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True, capture_output=True)


def breach(build: Path) -> str | None:
    run("ninja", "-C", build, "headroom")
    soak = subprocess.run(
        [ROOT / "build/dev/bin/soak", "300000"],
        env={**os.environ, "LD_LIBRARY_PATH": str(build / "lib")},
        capture_output=True,
        text=True,
    )
    return soak.stderr.splitlines()[0] if soak.returncode else None


def main() -> int:
    survivors = 0
    with tempfile.TemporaryDirectory() as folder:
        copy, build = Path(folder) / "headroom", Path(folder) / "build"
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns("build", ".git"))
        run("cmake", "-GNinja", "-S", copy, "-B", build, "-DHEADROOM_BUILD_TOOLS=OFF")
        if unmutated := breach(build):
            sys.exit(f"the unchanged code fails: {unmutated}")
        for lost, name, code, replacement in MUTATIONS:
            path = copy / "allocator/pool" / name
            original = path.read_text()
            if original.count(code) != 1:
                sys.exit(f"{name} no longer has exactly one {code}")
            path.write_text(original.replace(code, replacement))
            found = breach(build)
            path.write_text(original)
            survivors += found is None
            print(f"without {lost:42} {found or 'NOT CAUGHT'}", flush=True)
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(main())
