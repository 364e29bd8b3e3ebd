"""Whether open consoles disturb the pulses: the real daemon on the virtual line, with none open and with twenty.

Each console asks what the Run screen asks, as often. The browsers' own work would be on other computers.
"""

import http.client
import json
import os
import threading
import time
from urllib.parse import urlsplit

import numpy as np

from benchmarks.timing import cpu_s_of, resident_mb, table
from sorter.virtual.demo import run_demo
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.stock import load_stock

SEEDS, CONSOLES, SECONDS = (1, 2), (0, 20), 18
RESTS_S = {"status": 0.4, "live": 0.22, "items": 2.5, "session": 10}


class Audience:
    """It arrives as soon as the console is up, and notes what that costs its process."""

    def __init__(self, size):
        self.size, self.waits_s, self.samples, self.pictures = size, [], [], 0
        self._leaving, self._due_s = threading.Event(), 0.0

    def watch(self, line):
        if line.now.finished:
            self._leaving.set()
        elif line.status and line.status["console"] and time.monotonic() >= self._due_s:
            if not self.samples:
                for number in range(self.size):
                    for topic in RESTS_S:
                        arguments = urlsplit(line.status["console"]).netloc, topic, number / self.size
                        threading.Thread(target=self._poll, args=arguments, daemon=True).start()
            self._due_s, pids = time.monotonic() + 2, line.daemon.pids
            own_mb, all_mb = resident_mb(pids["console"]), sum(map(resident_mb, pids.values()))
            self.samples.append((time.monotonic(), cpu_s_of(pids["console"]), own_mb, all_mb))

    def _poll(self, address, topic, phase):
        os.nice(10)
        connection, after = http.client.HTTPConnection(address), 0

        def get(path):
            connection.request("GET", f"/api/{path}")
            response = connection.getresponse()
            content = response.read()
            assert response.status in (200, 204, 503), (path, content)
            return content

        self._leaving.wait(phase * min(RESTS_S[topic], 1))
        while not self._leaving.is_set():
            began_s = time.monotonic()
            try:
                content = get({"live": f"live?after={after}", "items": "items?most=4"}.get(topic, topic))
                if topic == "status":
                    self.waits_s.append(time.monotonic() - began_s)
                elif topic == "live" and content:
                    after, self.pictures = int(content[:40].split(b":")[1].split(b",")[0]), self.pictures + 1
                elif topic == "items":
                    for item in json.loads(content):
                        get(f"items/{item['number']}.png")
            except ConnectionError:  # One that is idle for 5 s is closed.
                connection.close()
            self._leaving.wait(RESTS_S[topic])


def measure():
    runs = {size: [] for size in CONSOLES}
    for seed in SEEDS:
        for size in CONSOLES:
            plan, audience = RunPlan(seconds=SECONDS, seed=seed).exposed_briefly(), Audience(size)
            runs[size].append((run_demo(plan, load_stock(None, None, seed), audience.watch), audience))
    rows = []
    for size, pairs in runs.items():
        outcomes, audiences = zip(*pairs, strict=True)
        pulsed = [piece for each in outcomes for piece in each.pieces if piece.belongs_in]
        errors_mm = np.abs([piece.pulse_error_mm for piece in pulsed if piece.pulse_error_mm is not None])
        watched_s, cpu_s = sum(np.subtract(each.samples[-1][:2], each.samples[0][:2]) for each in audiences)
        waits_s = [wait_s for each in audiences for wait_s in each.waits_s]
        *_, own_mb, all_mb = np.max([sample for each in audiences for sample in each.samples], axis=0)
        cells = (
            size,
            len(errors_mm),
            " / ".join(f"{each:.2f}" for each in np.quantile(errors_mm, (0.5, 0.9, 0.99))) + " mm",
            f"{np.mean(errors_mm <= 1):.1%}",
            sum(each.daemon["counts"]["missed"] for each in outcomes),
            f"{sum(each.pictures for each in audiences) / size / watched_s:.1f}" if size else "",
            f"{1000 * np.quantile(waits_s, 0.99):.0f} ms" if size else "",
            f"{cpu_s / watched_s:.1%} of a core",
            f"{own_mb:.0f} MB",
            f"{all_mb:.0f} MB",
        )
        rows.append(cells)
    heads = ["Consoles", "Pulses", "Error, p50 / p90 / p99", "Within 1 mm", "Missed", "Pictures a second, each"]
    return table([*heads, "Status, p99", "Console's CPU", "Console's RSS", "All processes' RSS"], rows)
