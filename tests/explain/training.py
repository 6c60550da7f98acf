"""Writes the memory snapshot of a made-up training job to standard output.

Each of its layers has 10 MiB of weights and keeps 32 MiB of activations.
"""

import argparse
import pickle
import sys
from collections import defaultdict
from typing import Any

from snapshots import BASE, MIB, Record

TORCH = "/env/site-packages/torch"
MAIN = [("/src/train.py", 9, "<module>")]
INIT = [("/src/model.py", 3, "__init__"), *MAIN]
MODEL = [("/src/model.py", 20, "forward"), *MAIN]
LAYER = [("/env/site-packages/einops/ops.py", 1, "einsum")]
LAYER += [("/src/model.py", 12, "forward"), *MODEL]
LOSS = [("/src/train.py", 5, "loss"), *MAIN]
ADAM = [(f"{TORCH}/optim/adam.py", 2, "step"), ("/src/train.py", 7, "update"), *MAIN]
# With Python stacks only, the backward pass has no frames.
BACKWARD: list[tuple[str, int, str]] = []


class Job:
    def __init__(self) -> None:
        self.events: list[Record] = []
        self.live: dict[int, Record] = {}
        self.freed: dict[int, list[int]] = defaultdict(list)
        self.top = BASE

    def allocate(self, size: int, stack: list[Any], stream: int = 0) -> int:
        frames = [
            dict(zip(("filename", "line", "name"), f, strict=True)) for f in stack
        ]
        address = self.freed[size].pop() if self.freed[size] else self.top
        self.top = max(self.top, address + size * MIB)
        block = {"addr": address, "size": size * MIB, "frames": frames}
        self.live[address] = block | {"stream": stream}
        self.events.append(self.live[address] | {"action": "alloc"})
        return address

    def free(self, *addresses: int) -> None:
        for address in addresses:
            block = self.live.pop(address)
            self.freed[block["size"] // MIB].append(address)
            self.events.append(block | {"action": "free_completed"})

    def snapshot(self) -> Record:
        blocks, at = [], BASE
        for address, block in sorted(self.live.items()):
            blocks.append({"size": address - at, "state": "inactive"})
            blocks.append(block | {"state": "active_allocated"})
            at = address + block["size"]
        segment = {"address": BASE, "total_size": self.top - BASE, "blocks": blocks}
        for time, event in enumerate(self.events):
            event["time_us"] = 1000 * time
        return {"segments": [segment], "device_traces": [self.events]}


def forward(job: Job, layers: int) -> list[int]:
    activations = [job.allocate(1, MODEL, stream=7)]
    for _ in range(layers):
        scratch = job.allocate(4, LAYER)
        activations.append(job.allocate(32, LAYER))
        job.free(scratch)
    return [*activations, job.allocate(20, LOSS)]


def train(job: Job, flags: argparse.Namespace) -> None:
    for _ in range(flags.layers):
        job.allocate(10, INIT)
    for step in range(flags.steps):
        activations = forward(job, flags.layers)
        if flags.leak:
            job.allocate(flags.leak, [("/src/train.py", 6, "log"), *MAIN])
        if flags.fail and step == flags.steps - 1:
            job.events.append({"action": "oom", "size": 1 << 40, "device_free": 0})
            return
        job.free(*activations[-2:])
        if flags.infer:
            job.free(*activations[:-2])
            continue
        gradients = []
        for activation in reversed(activations[:-2]):
            gradients.append(job.allocate(10, BACKWARD))
            job.free(activation)
        for _ in range(flags.layers):
            if step == 0:
                job.allocate(20, ADAM)
            job.free(job.allocate(10, ADAM))
        job.free(*gradients)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--layers", type=int, default=16)
    parser.add_argument("--leak", type=int, default=0, help="MiB a step")
    parser.add_argument("--infer", action="store_true")
    parser.add_argument("--fail", action="store_true", help="in the last step")
    made = Job()
    train(made, parser.parse_args())
    pickle.dump(made.snapshot(), sys.stdout.buffer)
