"""What a power cut costs the store, and what it writes to the disk. It mounts an ext4 image, so it needs root.

unshare --mount python -m benchmarks.store

It rewrites its table in docs/performance.md.
"""

import os
import random
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import mean

from benchmarks.timing import rewrite, table
from tests.store.bench import counts_after, sample
from tests.store.disks import after_power_cut, ext4, open_desk

CUTS, WEAR_S, STEP_S = 40, 30, 0.05


def written_bytes(point):
    """As the block device counts them, with the file system's own journal."""
    device = point.stat().st_dev
    return 512 * int(Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/stat").read_text().split()[6])


def measure(folder):
    chance, counted_at_s, lost_s, costs_s = random.Random(0), {}, [], []
    with ext4(folder) as point:
        bench = open_desk(folder)

        def run(seconds, samples=()):
            for _ in range(round(seconds / STEP_S)):
                bench.steps += 1
                counts, before_s = counts_after(bench.steps), time.thread_time()
                counted_at_s[counts.seen] = time.monotonic()
                for each in samples if bench.steps % round(1 / STEP_S) == 0 else ():
                    bench.storage.record(each)
                bench.storage.step(time.monotonic(), counts)
                costs_s.append(time.thread_time() - before_s)
                time.sleep(STEP_S)

        for _ in range(CUTS):
            run(chance.uniform(1.2, 2.2))
            cut_at_s = time.monotonic()
            lost_s.append(cut_at_s - counted_at_s[after_power_cut(bench, folder)["lot"]["counts"]["seen"]])
        rows = [[f"Counts lost in {CUTS} power cuts", f"{mean(lost_s):.2f} s on average, {max(lost_s):.2f} s at most"]]

        both = [sample(3000, "reject"), sample(3000, "doubtful")]
        for name, samples in (("counts", []), ("counts and two 3 kB samples a second", both)):
            subprocess.run(["sync", "--file-system", point], check=True)
            before, began_s = written_bytes(point), time.monotonic()
            run(WEAR_S, samples)
            subprocess.run(["sync", "--file-system", point], check=True)
            rate = (written_bytes(point) - before) / (time.monotonic() - began_s)
            rows.append([f"Written for {name}", f"{rate * 86_400 / 1e9:.1f} GB a day"])
        rows.append(["The supervisor's CPU time for the store", f"{1e3 * mean(costs_s):.1f} ms a step"])
        bench.storage.close(counts_after(bench.steps))
    return table(["Figure", "Measured"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(text := measure(Path(folder)))
    rewrite("performance.md", "store", text)
