import shutil

import pytest

from sorter.ipc.client import ask
from tests.lines import sorter_json
from tests.plant.bench import connect, free_port
from tests.plant.test_metrics import get, values
from tests.plant.test_plc import DONE, RECIPE, START, STOP, Client, mbpoll
from tests.store.bench import wait_until


def test_a_plc_runs_the_real_daemon_with_the_web_page_off(line):
    path, port, metrics_port = line.config.source.path, free_port(), free_port()
    shutil.copy(path.parent / "corn.toml", path.parent / "peas.toml")
    tables = f'[plc]\nport = {port}\nallow = ["start", "stop", "recipe"]\nrecipes = ["corn", "peas"]\n'
    path.write_text(f"{path.read_text()}\n{tables}[metrics]\nport = {metrics_port}\n")

    def command(*written):
        assert mbpoll(port, 4, 100, write=[0]) == [] == mbpoll(port, 4, 100, write=written)
        with connect(port) as connection:
            return Client(connection).result() == DONE

    def once(action):
        line.status(lambda now: action() or pytest.fail("It was not obeyed."))

    with line.daemon() as daemon:
        assert line.status(lambda now: now["state"] == "stopped")["console"] is None
        once(lambda: wait_until(lambda: values(get(metrics_port)[1]).get(("state", "stopped"))) or True)
        once(lambda: command(RECIPE, 2) and ask(path, "status")["recipe"]["name"] == "peas" and command(START))
        line.status(lambda now: mbpoll(port, 3, 2, 6)[::5] == [4, 2])
        once(lambda: command(STOP))
        line.status(lambda now: now["state"] == "stopped")
        daemon.terminate()
        line.finish()
    changes = sorter_json("history", "--config", path)["changes"]
    assert {"recipe", "start", "stop"} <= {each["what"] for each in changes if each["who"] == "PLC at 127.0.0.1"}
