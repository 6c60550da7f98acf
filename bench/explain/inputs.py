"""Writes inputs of a given size. Usage: inputs.py KIND BYTES PATH"""

import json
import pickle
import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

FIXTURES = Path(__file__).parents[2] / "tests" / "explain"
TF_PREFIX = "2024-03-01 10:00:00.000001: I tensorflow/bfc_allocator.cc:1095] "


def fixture(name: str) -> bytes:
    return (FIXTURES / "logs" / f"{name}.log").read_bytes()


def repeated(block: bytes, size: int) -> Iterator[bytes]:
    for _ in range(max(size // len(block), 1)):
        yield block


def training_log(size: int) -> Iterator[bytes]:
    """Progress lines, plain and coloured, and a failure at the very end."""
    lines = []
    for step in range(300):
        lines += [
            f"[rank{step % 8}]: step {step} loss {random.random():.5f} lr 3.0e-04\n",
            f"\x1b[32mINFO\x1b[0m allocated {random.randrange(9999)} MiB on cuda:0\n",
            f"{TF_PREFIX}Loaded checkpoint shard /data/{random.getrandbits(64):x}\n",
        ]
    yield from repeated("".join(lines).encode(), size)
    yield fixture("bfc")


def repeated_failures(size: int) -> Iterator[bytes]:
    yield from repeated((fixture("pytorch") + fixture("bfc")) * 10, size)


def recovered_failures(size: int) -> Iterator[bytes]:
    """A job that handles a failure every hundred steps."""
    steps = "".join(f"step {i} loss {random.random():.5f}\n" for i in range(100))
    recovery = b"attempting to recover from OOM\n"
    yield from repeated(steps.encode() + fixture("pytorch") + recovery, size)


def one_bfc_dump(size: int) -> Iterator[bytes]:
    head, _, _ = fixture("bfc").partition(b"Next region")
    yield head
    address, in_use = 1 << 44, 0
    for i in range(size // 115):
        chunk = 256 * random.randrange(1, 999)
        state = "InUse" if i % 3 else "Free "
        yield f"{TF_PREFIX}{state} at {address:x} of size {chunk} next {i}\n".encode()
        address += chunk
        in_use += chunk if i % 3 else 0
    yield b"Summary of in-use Chunks by size:\n"
    yield f"Limit: {address - (1 << 44)}\nInUse: {in_use}\n".encode()


def snapshot(size: int) -> Iterator[bytes]:
    """Like PyTorch's own: events with lists of frames that are shared."""
    frames = [
        {"filename": f"/lib/torch/nn/m{i}.py" if i % 20 else f"/src/m{i}.py"}
        | {"name": f"function{i}"}
        for i in range(2000)
    ]
    stacks = [random.sample(frames, 30) for _ in range(500)]
    live: list[dict[str, Any]] = []
    events = []
    for i in range(size // 185):
        if len(live) > 5000 and i % 2:
            event = live.pop(random.randrange(len(live))) | {"action": "free_completed"}
        else:
            event = {"action": "alloc", "addr": (1 << 44) + (i << 22), "stream": 0}
            event["size"] = 512 * random.randrange(1, 8192)
            live.append(event)
        events.append(event | {"time_us": i, "frames": list(random.choice(stacks))})
    segments = [
        {"address": block["addr"], "total_size": 1 << 22}
        | {"blocks": [block | {"state": "active_allocated", "frames": stacks[0]}]}
        for block in live
    ]
    yield pickle.dumps({"segments": segments, "device_traces": [events]})


def headroom_dump(size: int) -> Iterator[bytes]:
    dump = json.loads((FIXTURES / "fuzz" / "dump.json").read_text())
    dump["owners"] = [f"layer{i}" for i in range(100)]
    chunks = [
        ["live" if i % 3 else "free", 256 * random.randrange(1, 999), 100_000, i % 100]
        for i in range(size // 25)
    ]
    total = sum(chunk[1] for chunk in chunks if isinstance(chunk[1], int))
    dump["regions"][0] |= {"chunks": chunks, "size": total}
    yield json.dumps(dump, separators=(",", ":")).encode()


def rmm_trace(size: int) -> Iterator[bytes]:
    lines = [
        f"1,0.0,{action},{i + 1:#x},{(i * 7919 % 4096 + 1) * 512},0x0\n"
        for action in ("allocate", "free")
        for i in range(1000)
    ]
    yield b"Thread,Time,Action,Pointer,Size,Stream\n"
    yield from repeated("".join(lines).encode(), size)


def random_trace(size: int) -> Iterator[bytes]:
    """Blocks of 256 B to 64 MiB, 1,000 of them live. An event takes 30 bytes."""
    live: set[int] = set()
    yield b"Action,Pointer,Size\n"
    for _ in range(size // 30):
        slot = random.randrange(2000)
        action = "free" if slot in live else "allocate"
        live ^= {slot}
        block = int(2 ** random.uniform(8, 26))
        yield f"{action},{slot:#x},{block}".ljust(29).encode() + b"\n"


def profiler_trace(size: int) -> Iterator[bytes]:
    """Operators, with an allocation or a free in every other one."""
    yield b'{"traceEvents": [{}'
    for i in range(size // 400):
        span = {"ph": "X", "cat": "cpu_op", "name": f"aten::op{i % 99}", "dur": 5}
        memory = {"Device Type": 1, "Device Id": 0, "Addr": (i % 500 + 1) << 24}
        memory["Bytes"] = (i % 500 + 1) * (-512 if i // 500 % 2 else 512)
        events: list[dict[str, Any]] = [
            span,
            span,
            {"ph": "i", "name": "[memory]", "args": memory},
        ]
        for offset, event in zip((0, 10, 11), events, strict=True):
            stamp = {"pid": 1, "tid": 1, "ts": 1_700_000_000_000_000 + 20 * i + offset}
            yield b",\n" + json.dumps(event | stamp).encode()
    yield b"]}"


def owned_trace(size: int) -> Iterator[bytes]:
    """Steps of 2,000 blocks from 200 call sites, and a leak."""
    yield b"Thread,Time,Action,Pointer,Size,Stream,Owner\n"
    for step in range(size // 240_000):
        blocks = [
            f"{(1 << 44) + (i << 22):#x},{512 * random.randrange(1, 8192)},{i % 3:#x}"
            for i in range(2000)
        ]
        lines = [f"allocate,{b},Layer{i % 200}() < main" for i, b in enumerate(blocks)]
        lines += [f"allocate,{(1 << 45) + (step << 22):#x},4194304,0x0,Log() < main"]
        lines += [f"free,{block}," for block in reversed(blocks)]
        yield "".join(f"1,10:00:00,{line}\n" for line in lines).encode()


KINDS: list[Callable[[int], Iterator[bytes]]] = [
    training_log,
    repeated_failures,
    recovered_failures,
    one_bfc_dump,
    snapshot,
    headroom_dump,
    rmm_trace,
    random_trace,
    profiler_trace,
    owned_trace,
]

if __name__ == "__main__":
    random.seed(1)
    make = next(kind for kind in KINDS if kind.__name__ == sys.argv[1])
    with open(sys.argv[3], "wb") as file:
        file.writelines(make(int(sys.argv[2])))
