"""Builds PyTorch memory snapshots for tests and fuzzing seeds.

Usage: snapshots.py PROTOCOL|json < EXPRESSION > SNAPSHOT
"""

import json
import pickle
import sys
from typing import Any

Record = dict[str, Any]

MIB = 1 << 20
BASE = 0x7F00_0000_0000


def stack(function: str) -> list[Record]:
    """A call from the user's `function`, through PyTorch, into C++."""
    return [
        {"filename": "??", "line": 0, "name": "at::_ops::empty::call()"},
        {"filename": "/lib/torch/nn/linear.py", "line": 5, "name": "forward"},
        {"filename": "/src/model.py", "line": 12, "name": function},
    ]


def segment(at: int, *blocks: tuple[int, str | None], device: int = 0) -> Record:
    """Places and sizes are in MiB. A block with no owner is free."""
    return {
        "device": device,
        "address": BASE + at * MIB,
        "total_size": sum(size for size, _ in blocks) * MIB,
        "stream": 0,
        "segment_pool_id": (0, 0),
        "is_expandable": False,
        "blocks": [
            {
                "size": size * MIB,
                "state": "active_allocated" if owner else "inactive",
                "frames": stack(owner) if owner else [],
            }
            for size, owner in blocks
        ],
    }


def event(action: str, at: int, size: int, owner: str = "step") -> Record:
    place = {"device_free": at * MIB} if action == "oom" else {"addr": BASE + at * MIB}
    return {"action": action, "size": size * MIB, "frames": stack(owner), **place}


def fragmented(**settings: bool) -> Record:
    """A 40 MiB request fails between two gaps, and then a block is freed."""
    return {
        "segments": [segment(0, (64, None), (36, "weights"))],
        "device_traces": [
            [
                event("alloc", 0, 30),
                event("alloc", 30, 4, "cache"),
                event("free_requested", 0, 30),
                event("free_completed", 0, 30),
                event("oom", 2, 40, "attention"),
                event("free_completed", 30, 4, "cleanup"),
            ]
        ],
        "allocator_settings": {"max_split_size": -1, "threshold": 0.5, **settings},
    }


if __name__ == "__main__":
    snapshot = eval(sys.stdin.read())
    if sys.argv[1] == "json":
        json.dump(snapshot, sys.stdout)
    else:
        pickle.dump(snapshot, sys.stdout.buffer, int(sys.argv[1]))
