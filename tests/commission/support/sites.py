"""A line as it stands after some use, with a secret wherever one can be."""

import json
import shutil

from typer.testing import CliRunner

from sorter.camera.notes import STORED_VIEW
from sorter.cli.main import app
from sorter.config.line import load_line
from sorter.console.users import Role, User, save_users, users_path
from sorter.engine.shipped import shipped_models
from sorter.grade.library import Library, with_model
from sorter.store.database import open_to_write, store_folder
from sorter.store.last_line import remember
from tests.lines import write_line

PROFILE = 'title = "our module"   # SECRET-profile\n'


def command(*words):
    return json.loads(CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False).stdout)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


def used_line(root, data_dir):
    """Its recipe and that one's model lie elsewhere. Another recipe has since been chosen."""
    recipe = (shipped_models()["drawn-corn"] / "recipe.toml").read_text()
    put(root / "run 7/recipe.toml", f"# SECRET-recipe\n{with_model(recipe, 'model.onnx')}")
    shutil.copy(shipped_models()["drawn-corn"] / "model.onnx", root / "run 7")
    put(root / "run 7/check_frames/0.png", "a picture")
    put(root / "run 7/dataset/huge.jpg", "no part of the line")
    mqtt = {"host": "localhost", "line": "one", "enabled": False, "username": "SECRET-user-as-token"}
    line = write_line(
        root / "site",
        line={"recipe": "../run 7/recipe.toml", "data_dir": str(data_dir)},
        mqtt=mqtt | {"password_file": str(put(root / "vault/mqtt", "SECRET-mqtt\n"))},
        console={"certificate": "tls/cert.pem", "key": "tls/key.pem"},
    )
    line.write_text(f"# The VPN is SECRET-comment\n{line.read_text()}")
    put(line.with_name("line.toml.20270101-000000.bak"), 'password = "SECRET-backup"\n')
    put(line.with_name("vpn.toml"), 'name = "SECRET-stranger"\n')
    put(line.with_name("tls") / "cert.pem", "a certificate")
    put(line.with_name("tls") / "key.pem", "-----BEGIN PRIVATE KEY-----\nSECRETkey\n-----END PRIVATE KEY-----\n")
    put(line.with_name("profiles") / "outputs/ours.toml", PROFILE)
    put(line.with_name("recording") / "frames.csv", "file,time_s,belt_mm\n")
    save_users(users_path(line), {"anna": User("SECRET-anna", Role.operator, b"hash")})
    library = Library(load_line(line))
    library.keep(library.find("corn"), library.chosen())
    remember(line)
    put(data_dir / "opcua/key.pem", "SECRET-opcua")
    put(line.with_name("locale") / "fr.po", "")
    put(data_dir / STORED_VIEW, "a view")
    put(data_dir / "crops/peas/good/1.png", "a crop")
    return line, open_to_write(store_folder(data_dir))


def record_change(database, what, new):
    database.execute("INSERT OR IGNORE INTO lots (id, at_s, wall_s, name) VALUES (1, 0, 0, 'Lot 1')")
    columns = "run, lot, at_s, wall_s, who, what, new"
    database.execute(f"INSERT INTO changes ({columns}) VALUES (1, 1, 0, 0, 'anna', ?, ?)", (what, new))
