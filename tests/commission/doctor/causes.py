"""For each planted fault, the check that must name it and the words that name it, on the example line."""

import re

CAUSES = {
    "wrong-baud": ("encoder", "fail", r"wrong baud rate: it answers as unit 2 at 9600 baud"),
    "wrong-parity": ("encoder", "fail", r"wrong parity: .* with odd parity"),
    "wrong-unit": ("encoder", "fail", r"wrong unit: it answers as unit 12\."),
    "factory-settings": ("encoder", "fail", r"wrong baud rate and unit: it answers as unit 1 at 9600"),
    "shared-unit": ("drive", "fail", r"two devices share unit 3"),
    "echo-and-dead-device": ('outlet "reject"', "fail", r"does not answer\. Only the adapter's echo"),
    "latency-timer": ("bus valves round trip", "warn", r"latency timer of 16 ms"),
    "slow-device": ('outlet "reject"', "fail", r"answers after \d+ ms, and the daemon waits only 50"),
    "noisy-cable": ("bus motion errors", "warn|fail", r"cable is noisy"),
    "cut-cable": ("encoder", "fail", r"does not answer.*Nothing answers on this bus, so check its cable"),
    "zeroed-bytes": ('outlet "reject"', "fail", r"every byte reads as zero"),
    "swapped-ports": ("drive", "fail", r"ports are swapped"),
    "wrong-drive-profile": ("drive", "fail", r'wrong profile.*drive.profile = "inovance-md"'),
    "wrong-encoder-profile": ("encoder", "fail", r'wrong profile.*encoder.profile = "briter"'),
    "unarmed-watchdog": ("drive watchdog", "warn", r"is not armed"),
    "drive-trip": ("drive", "fail", r"fault 1: too much current while speeding up"),
    "no-air": ('input "air pressure"', "fail", r"Air pressure is too low"),
    "blurred-lens": ("camera focus", "warn|fail", r"lens is blurred"),
    "overexposure": ("camera exposure", "warn|fail", r"overexposed"),
    "lamp-off": ("camera exposure", "warn", r"the lamp is off"),
    "swapped-colours": ("camera colours", "warn|fail", r"red and blue are swapped"),
    "shifted-pattern": ("camera colours", "fail", r"Bayer pattern is shifted"),
    "uneven-light": ("camera light", "warn", r"uneven: on the side of the last lane"),
    "unplugged": ("camera", "fail", r"is not running"),
}


def named(checks):
    """The causes that a report gives. It takes the checks as `--json` has them."""
    return {
        fault
        for fault, (name, status, words) in CAUSES.items()
        for each in checks
        if each["name"] == name
        and re.fullmatch(status, each["status"])
        and re.search(words, f"{each['detail']} {each['fix']}")
    }
