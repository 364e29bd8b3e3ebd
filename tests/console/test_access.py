"""Users, roles, and guessing."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from sorter.console.app import _ROUTERS
from sorter.console.logins import FREE_GUESSES, NEXT_GUESS_S, SHIFT_S
from sorter.console.users import Role, load_users, new_user, users_path
from sorter.core import alarms
from sorter.core.line_status import LineStatus
from sorter.ipc.client import ask
from tests.console.bench import AFAR, PASSWORD, user
from tests.console.web import basic
from tests.lines import sorter, write_line

ROLES = ("viewer", "operator", "technician")


def documented():
    manual = (Path(__file__).parents[2] / "docs/reference/api.md").read_text()
    return {
        (method, path): role for method, path, role in re.findall(r"^\| `(\w+) (/api/\S+?)` \| (\w+) \|", manual, re.M)
    }


def test_the_manual_lists_every_route_and_each_refuses_the_roles_below_its_own(bench_with):
    routes = [(method, route.path) for router in _ROUTERS for route in router.routes for method in route.methods]
    served = {(method, re.sub(r"\{(\w+)\}", lambda name: name[1].upper(), path)) for method, path in routes}
    assert {each for each in served if each[1].startswith("/api/")} == documented().keys()
    bench = bench_with(*ROLES)
    callers = {role: bench.web(None if role == "none" else role, **AFAR) for role in ("none", *ROLES[:2])}
    for (method, path), least in documented().items():
        for role in (role for role in callers if least != "anyone" and Role[role] < Role[least]):
            reply = callers[role].call(method, path.replace("NUMBER", "1").replace("ACTION", "end"))
            assert reply.status == (401 if role == "none" else 403), (method, path, role)
    assert not bench.told


def test_the_schema_has_every_route_and_the_model_of_the_status(bench_with):
    schema = bench_with().web().get("/api/openapi.json").json
    assert sum(map(len, schema["paths"].values())) == len(documented())
    status = schema["paths"]["/api/status"]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
    model = schema["components"]["schemas"][status["$ref"].rpartition("/")[2]]
    assert set(model["required"]) == {*LineStatus.__annotations__, "lately"}


def test_the_api_speaks_another_language_only_when_it_is_asked_to_and_keeps_its_codes(bench_with):
    bench = bench_with("viewer")
    bench.status |= {"alarms": [asdict(alarms.STALLED)], "fault": asdict(alarms.STALLED)}
    bench.tick()
    web = bench.web(**{"Accept-Language": "es"})
    assert web.get("/api/status", language="zh").json["fault"]["fact"].startswith("变频器在运行")
    [alarm] = web.get("/api/status", language="es").json["alarms"]
    assert alarm["code"] == "jam" and alarm["step"].startswith("Busque un atasco")
    assert web.get("/api/status").json["alarms"] == [asdict(alarms.STALLED)]
    assert web.post("/api/start", language="es").json["error"] == "Inicie sesión como operador para hacer eso."


def test_every_role_can_stop_and_is_recorded_by_name(bench_with):
    bench = bench_with(*ROLES)
    for role in ROLES:
        assert bench.web(role, **AFAR).post("/api/stop").status == 200
    assert bench.web(**AFAR, **basic("OPERATOR", PASSWORD)).post("/api/start").status == 200
    assert bench.web().post("/api/stop").status == 200 and bench.web().post("/api/start").status == 401
    stops = [(f"{role} (console)", "stop") for role in ROLES]
    assert bench.told == [*stops, ("operator (console)", "start"), ("the panel", "stop")]


def test_no_other_process_is_believed_to_be_the_console(bench_with):
    bench = bench_with()
    sorter("stop", "--config", bench.path, env=os.environ | {"SUDO_USER": "anna (console)"})
    ask(bench.path, "stop", **{"for": "anna (console)"})
    assert bench.told[0][0] != bench.told[1][0] == "anna (console)"


def test_the_panel_does_everything_until_there_are_users_and_nothing_if_so_set(bench_with):
    bench = bench_with()
    assert bench.web().get("/api/session").json["role"] == "technician"
    bench.set_users(user("operator"))
    assert bench.web().get("/api/session").json["role"] == "viewer"
    locked = bench_with("viewer", folder="locked", panel_role="none")
    assert locked.web().get("/api/status").status == 401 and locked.web("viewer").get("/api/status").status == 200


def test_a_damaged_file_of_users_lets_nobody_in(bench_with):
    bench = bench_with("technician")
    web = bench.web("technician")
    users_path(bench.path).write_text("")
    bench.tick()
    assert web.post("/api/start").status == 401 and web.post("/api/stop").status == 200
    assert "users.json: is damaged" in bench.logins.alarms[0].fact
    users_path(bench.path).write_text('{"version": 2, "users": []}')
    bench.tick()
    assert web.post("/api/start").status == 401 and "newer version" in bench.logins.alarms[0].fact


def test_a_session_ends_with_a_logout_a_shift_or_a_new_password(bench_with):
    bench = bench_with("operator")
    web = bench.web("operator", **AFAR)
    copied = bench.web(**web.headers)
    web.post("/api/logout")
    assert copied.post("/api/start").status == 401
    web = bench.web("operator", **AFAR)
    bench.now_s += SHIFT_S
    assert web.post("/api/start").status == 401
    web, script = bench.web("operator", **AFAR), bench.web(**AFAR, **basic("operator", PASSWORD))
    assert web.post("/api/start").status == script.post("/api/start").status == 200
    bench.set_users(new_user("operator", Role.operator, "another one"))
    assert web.post("/api/start").status == script.post("/api/start").status == 401


def test_guessing_is_limited_for_each_caller_and_each_name(bench_with):
    bench = bench_with("operator")
    known = bench.web("operator", source="127.0.0.2", **AFAR)

    def guess(source, password="wrong", **headers):
        return bench.web(source=source, **headers).get("/api/status", basic("operator", password))

    with ThreadPoolExecutor(20) as pool:
        statuses = [reply.status for reply in pool.map(lambda _: guess("127.0.0.2", **AFAR), range(20))]
    assert statuses.count(401) == FREE_GUESSES and statuses.count(429) == 20 - FREE_GUESSES
    for source in ("127.0.0.2", "127.0.0.3"):
        refused = guess(source, PASSWORD, **AFAR)
        assert refused.status == 429 and refused.headers["retry-after"] == "30"
    assert known.post("/api/stop").status == guess("127.0.0.1", PASSWORD).status == 200
    bench.now_s += NEXT_GUESS_S
    assert guess("127.0.0.2", PASSWORD, **AFAR).status == 200
    assert [guess("127.0.0.2", **AFAR).status for _ in range(2)] == [401, 429]


def test_users_are_kept_by_a_command_with_no_password_in_any_file(tmp_path):
    path = write_line(tmp_path)
    added = sorter("user", "add", "Zoë", "--role", "Technician", "--config", path, "--json", input="s3cret word\r\n")
    assert json.loads(added.stdout) == [{"name": "Zoë", "role": "technician"}]
    (kept,) = load_users(users_path(path)).values()
    assert kept.has_password("s3cret word") and not kept.has_password("s3cret")
    assert "s3cret" not in users_path(path).read_text() and not users_path(path).stat().st_mode & 0o007
    assert "8 to 200" in sorter("user", "add", "ann", "--config", path, input="short\n", status=2).stderr
    assert 'Did you mean "Zoë"?' in sorter("user", "remove", "zoëy", "--config", path, status=2).stderr
    assert sorter("user", "remove", "ZOË", "--config", path).stdout == "There are no users.\n"
