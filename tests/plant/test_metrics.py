import socket

from prometheus_client.parser import text_string_to_metric_families

from sorter.core import alarms
from tests.plant.bench import ODD, Bench, connect, free_port, hung_up, peer, run, status_of
from tests.store.bench import wait_until


def get(port, path="/metrics", host="localhost"):
    with connect(port) as connection, connection.makefile("rb") as stream:
        connection.sendall(f"GET {path} HTTP/1.1\r\nHost: {host}:{port}\r\n\r\n".encode())
        head, _, body = stream.read().decode().partition("\r\n\r\n")
    return int(head.split()[1]), body


def values(text):
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {(sample.name.removeprefix("sorter_"), *sample.labels.values()): sample.value for sample in samples}


def test_promtool_accepts_the_metrics_and_names_stay_text(tmp_path, peers):
    with Bench(tmp_path, metrics={"port": (port := free_port())}) as bench:
        bench.status = status_of(alarms=[alarms.JUMP, alarms.JUMP], recipe="two\nlines \udcff")
        text = get(port)[1]
        check = run(*peer(peers, "usr/bin/promtool"), "check", "metrics", input=text)
        assert (check.returncode, check.stdout + check.stderr) == (0, "")
        found = values(text)
        assert found["items_seen_total",] == 100_000 and found["class_items_total", ODD] == 940
        assert (found["state", "running"], found["state", "faulted"], found["lot_info", "7", ODD]) == (1, 0, 1)
        assert (found["alarm", "encoder-jump", "warning"], found["belt_purged_meters_total",]) == (1, 1.234)
        bench.status = None
        assert values(get(port)[1]) == {("up",): 0}
        assert (get(port, "/")[0], get(port, host="rebound.example")[0]) == (404, 421)


def test_a_taken_port_is_an_alarm_until_it_is_free(tmp_path):
    taken = socket.create_server(("127.0.0.1", 0))
    with Bench(tmp_path, metrics={"port": (port := taken.getsockname()[1])}) as bench:
        with taken:
            wait_until(lambda: "already in use" in bench.facts)
        assert get(port)[0] == 200 and not bench.facts


def test_a_client_that_never_finishes_its_request_is_hung_up_on(tmp_path):
    with Bench(tmp_path, metrics={"port": (port := free_port()), "idle_s": 1}), connect(port) as slow:
        slow.sendall(b"GET /metr")
        assert hung_up(slow) and get(port)[0] == 200
