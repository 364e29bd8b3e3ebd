"""A throw-away Debian computer: real systemd as process 1 of private namespaces, with loopback as its only network."""

import json
import os
import shutil
import subprocess
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

from sorter.core.compiled import cache_folder

REPOSITORY = Path(__file__).parents[2]
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
_REGISTRY_SETTINGS = {"pip_index_url", "pip_default_timeout", "http_proxy", "https_proxy", "no_proxy"}


def wait_for(condition, limit_s=60):
    deadline_s = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.05)
    return result


class Computer:
    def __init__(self, init_pid, shared):
        self._init_pid, self.shared = init_pid, shared

    def run(self, script, status=0, online=False):
        """Runs a script as root, and returns all that it printed. `status=None` takes any exit status."""
        spaces = ["--mount", "--pid", "--uts", "--ipc", "--cgroup", *([] if online else ["--net"])]
        variables = {name: value for name, value in os.environ.items() if online and name.lower() in _REGISTRY_SETTINGS}
        result = subprocess.run(
            [shutil.which("nsenter"), "--target", str(self._init_pid), *spaces, "/bin/bash", "-euc", script],
            env=variables | {"PATH": _PATH, "HOME": "/root", "PIP_CERT": "/etc/registries.crt"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        assert status in (None, result.returncode), f"{script}\nended with {result.returncode}:\n{result.stdout}"
        return result.stdout.strip()

    def write(self, path, text):
        (self.shared / "written").write_text(text)
        self.run(f"install -D --mode 644 /mnt/written {path}")

    def unit(self, key):
        return self.run(f"systemctl show sorter --value --property {key}")

    def status(self):
        """Empty while no daemon answers."""
        return json.loads(self.run("sorter status --json 2>/dev/null", status=None) or "{}")

    def lend_kernels(self):
        """Saves a minute of compiling. One is left for the installer."""
        leave_out = shutil.ignore_patterns("shelves.shelve-*")
        shutil.copytree(cache_folder(), self.shared / "kernels", ignore=leave_out, dirs_exist_ok=True)
        self.run(
            "mkdir -p /var/cache/sorter; cp -r /mnt/kernels /var/cache/sorter; chmod 777 /var/cache/sorter/kernels"
        )

    def check_out(self, name):
        """A copy of the sources, which the computer sees as /mnt/NAME."""
        for folder in ("sorter", "models", "deploy", "systemd", "docs"):
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(REPOSITORY / folder, self.shared / name / folder, ignore=ignore)
        for file in ("pyproject.toml", "README.md"):
            shutil.copy(REPOSITORY / file, self.shared / name)
        return self.shared / name


@contextmanager
def boot(image, folder, terminals=()):
    for name in ("memory", "shared"):
        (folder / name).mkdir()
    hierarchy = subprocess.check_output(["findmnt", "--first-only", "-no", "TARGET", "-t", "cgroup2"], text=True)
    cgroup = Path(hierarchy.strip(), f"sorter-test-{uuid.uuid4().hex}")
    cgroup.mkdir()
    unshare = "unshare --pid --mount --net --uts --ipc --cgroup --fork --kill-child"
    join = f'echo $$ >{cgroup}/cgroup.procs && exec {unshare} bash "$@"'
    command = ["sh", "-c", join, "sh", Path(__file__).with_name("boot.sh"), image, folder, *terminals]
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def init_pid():
        assert process.poll() is None
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        return next((pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "systemd\n"), None)

    try:
        # Nothing enters before systemd runs, as until then the root is still this computer's own.
        computer = Computer(wait_for(init_pid), folder / "shared")
        wait_for(lambda: computer.run("systemctl is-system-running", status=None) == "running")
        yield computer
    finally:
        process.kill()
        process.wait()
        wait_for(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
        for path, _, _ in os.walk(cgroup, topdown=False):
            Path(path).rmdir()
