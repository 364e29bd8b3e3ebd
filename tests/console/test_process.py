"""The console's process under the real daemon."""

import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tomlkit

from sorter.console.trends import TRENDS_FILE
from tests.console.web import Web
from tests.lines import sorter_json


def configure(line, **console):
    path = line.config.source.path
    path.write_text(tomlkit.dumps(tomlkit.parse(path.read_text()).unwrap() | {"console": console}))
    return path


def served(line, call):
    with ThreadPoolExecutor(1) as pool:
        line.serve((result := pool.submit(call)).done)
    return result.result()


def codes(status):
    return [alarm["code"] for alarm in status["alarms"]]


def test_a_taken_port_and_a_dead_console_are_only_warnings(line):
    with socket.create_server(("127.0.0.1", 0)) as other:
        path = configure(line, port=(port := other.getsockname()[1]))
        with line.daemon() as daemon:
            status = line.status(lambda status: "no-console" in codes(status) and status["state"] == "stopped")
            assert f"another program has port {port}" in str(status["alarms"])
            other.close()
            status = line.status(lambda status: status["console"] and "no-console" not in codes(status))
            assert status["console"] == f"http://127.0.0.1:{port}/"
            assert status["console"] in line.command("status").stdout
            first = status["pids"]["console"]
            assert os.getpriority(os.PRIO_PROCESS, first) > os.getpriority(os.PRIO_PROCESS, daemon.pid)

            assert served(line, lambda: Web(status["console"]).post("/api/speed", {"speed_mm_s": 30})).status == 200
            assert served(line, lambda: Web(status["console"]).post("/api/start")).status == 200
            line.run_to(5)
            os.kill(first, signal.SIGKILL)
            assert line.status(lambda status: "no-console" in codes(status))["state"] == "running"
            status = line.status(lambda status: status["console"])
            assert served(line, lambda: Web(status["console"]).post("/api/stop")).status == 200
            line.serve(lambda: line.safe)
            daemon.terminate()
            output, errors = line.finish()
    assert json.loads(output)["fault"] is None and f"The console is at {status['console']}" in errors
    assert not Path(f"/proc/{status['pids']['console']}").exists()
    changes = [(each["who"], each["what"]) for each in sorter_json("history", "--config", path)["changes"]]
    assert changes == [("the panel", "stop"), ("the panel", "start"), ("the panel", "speed_mm_s")]


def test_a_page_finds_its_port_and_its_trends_again_after_the_daemon_is_restarted(line):
    def sorted_lately():
        return any(point["items_per_s"] for point in Web(url).get("/api/trends").json)

    configure(line, port=0)
    with line.daemon() as daemon:
        url = line.status(lambda status: status["console"] and status["state"] == "stopped")["console"]
        # The recording is over in three seconds, so the console must be taking notes before it starts.
        line.serve(lambda: Web(url).get("/api/status").status == 200)
        assert served(line, lambda: Web(url).post("/api/start")).status == 200
        line.status(lambda status: status["console"] and (line.config.resolve("data") / TRENDS_FILE).exists())
        daemon.terminate()
        line.finish()
    with line.daemon():
        assert line.status(lambda status: status["console"])["console"] == url
        assert served(line, sorted_lately)


def test_the_console_explains_a_broken_line_file_and_resets_once_it_is_mended(line):
    path = configure(line, port=0, title="Line 2")
    sound = path.read_text()
    path.write_text(sound.replace("speed_mm_s", "sped_mm_s"))
    with line.daemon("--stay"):
        first = line.status(lambda status: status["console"])
        web = Web(first["console"])
        line.serve(lambda: web.get("/api/status").status == 200)
        assert "sped_mm_s" in web.get("/api/status").json["fault"]["fact"]
        assert web.get("/api/session").json["title"] == "Line 2"
        path.write_text(sound)
        assert served(line, lambda: web.post("/api/reset")).status == 200
        line.status(lambda status: status["pids"]["console"] != first["pids"]["console"])
        status = line.status(lambda status: status["state"] == "stopped" and status["console"])
        assert status["console"] == first["console"] and "no-console" not in codes(status)


def test_the_demo_prints_its_console_and_can_stay_for_a_look():
    command = [
        sys.executable,
        "-m",
        "sorter",
        "demo",
        "--effects=none",
        "--stay",
        "--seconds",
        "0.1",
        "--rate",
        "5",
        "--json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        try:
            url = next(said.split()[4] for said in demo.stderr if said.startswith("The console is at"))
            assert b"<title>Sorter</title>" in Web(url).get("/").content
        finally:
            demo.terminate()
        output = demo.communicate()[0]
    assert demo.returncode == 0 and json.loads(output)["daemon"]["console"] == url
