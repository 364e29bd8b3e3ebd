import pytest

from sorter.config.line import load_line
from sorter.config.templates import example_line
from sorter.core.errors import InputError
from sorter.devices.profiles import load_profiles
from sorter.pipeline.product import load_product
from tests.lines import write_line

CLEAN = example_line()
RECIPE = 'model = "corn-kernels"\n\n[classes]\nbroken = "accept"\nwhole = "reject"\nforeign = "reject"\n'


def load(folder, line=CLEAN, recipe=RECIPE):
    (folder / "line.toml").write_bytes(line.encode())
    (folder / "corn.toml").write_bytes(recipe.encode())
    config = load_line(folder / "line.toml")
    load_profiles(config)
    return (config.line, config.camera, config.buses, config.encoder, config.drive, config.outlets), load_product(
        config
    ).routes


def line_of(text, fragment):
    return text[: text.index(fragment)].count("\n") + 1


def test_the_example_routes_each_class(tmp_path):
    routes = load(tmp_path)[1]
    assert dict(zip(routes.names, routes.outlets, strict=True)) == {
        "broken": None,
        "whole": "reject",
        "foreign": "reject",
    }
    assert routes.unknown == "reject"


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace('"reject"', '"Reject"').replace('"accept"', '" ACCEPT"').replace("broken", "Broken"),
        lambda text: text.replace("BayerRG8", "bayerrg8").replace('"down"', '"Down"').replace("wj153", "WJ153"),
        lambda text: text.replace("[bus.valves]", "[Bus.Valves]").replace("speed_mm_s", "Speed_mm_s"),
        lambda text: text.replace("lanes = 32", 'lanes = "32"').replace("baud = 115200", "baud = 115200.0"),
    ],
)
def test_files_as_people_type_them_mean_the_same(tmp_path, retype):
    assert load(tmp_path, retype(CLEAN), retype(RECIPE)) == load(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("speed_mm_s = 300", "sped_mm_s = 300", 'line.sped_mm_s: is not a known key. Did you mean "speed_mm_s"?'),
        ("speed_mm_s = 300", "speed_mm_s = -300", "line.speed_mm_s: '-300' is not allowed: it should be greater"),
        ("speed_mm_s = 300", "speed_mm_s = nan", "line.speed_mm_s: 'nan' is not allowed"),
        ("speed_mm_s = 300", "speed_mm_s = true", "line.speed_mm_s: 'true' is not allowed"),
        ("mm_per_px = 0.2", "mm_per_px = 0,2", "`mm_per_px = 0,2` is not valid TOML"),
        ('travel = "down"', 'travel = "south"', "camera.travel: 'south' is not allowed: it should be 'down'"),
        ('kind = "belt"', "kind = “belt”", "straight quotes"),
        ('recipe = "corn.toml"', 'recipe = "rice.toml"', "line.recipe: "),
        ('profile = "wj153"', 'profile = "wj135"', 'Did you mean "wj153"?'),
        ('bus = "valves"', 'bus = "valve"', 'outlet.bus: there is no [bus.valve]. Did you mean "valves"?'),
        ("unit = 3", "unit = 2 # again", "drive.unit: the encoder is unit 2 on this bus too"),
        ("lanes = 32", "lanes = 0", "outlet.lanes: '0' is not allowed"),
        ("response_ms = 0", "flight_ms = 90", "Add min_speed_mm_s and max_speed_mm_s"),
        ('name = "reject"', 'name = "accept"', 'outlet.name: "accept" is taken'),
        ("[[outlet]]", "[outlet]", "in double brackets"),
        ("response_ms = 0", "lanes = 16", "Write each key once"),
    ],
)
def test_a_mistake_in_the_line_file_is_named_with_its_line(tmp_path, old, new, says):
    text = CLEAN.replace(old, new)
    with pytest.raises(InputError) as error:
        load(tmp_path, text)
    first = str(error.value)
    assert first.startswith(f"{tmp_path / 'line.toml'}:{line_of(text, new)}: ") and says in first


def test_a_missing_key_is_named_under_its_table(tmp_path):
    with pytest.raises(InputError, match=rf"line.toml:{line_of(CLEAN, '[camera]')}: camera.mm_per_px: is missing"):
        load(tmp_path, CLEAN.replace("mm_per_px = 0.2", ""))


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("whole =", "hole =", ':5: classes.hole: the model has no such class. Did you mean "whole"?'),
        ('foreign = "reject"\n', "", ':3: classes: the model\'s class "foreign" is left out. Add'),
        ('whole = "reject"', 'whole = "bin"', ':5: classes.whole: the line has no outlet "bin"'),
        ('whole = "reject"', 'whole = "reject"\nWhole = "accept"', "this class is given twice"),
        ("corn-kernels", "corn-kernel", ':1: model: there is no model "corn-kernel"'),
        ("corn-kernels", "line.toml", "line.toml: is not an ONNX model"),
    ],
)
def test_a_mistake_in_the_recipe_is_named_with_its_line(tmp_path, old, new, says):
    with pytest.raises(InputError) as error:
        load(tmp_path, recipe=RECIPE.replace(old, new))
    assert str(error.value).startswith(str(tmp_path / "corn.toml")) and says in str(error.value)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"#" * 2**21, "over the limit"),
        (b"a = " + b"[" * 9000, "not valid TOML"),
    ],
    ids=["utf-16", "huge", "nested"],
)
def test_what_is_no_line_file_is_refused(tmp_path, content, says):
    (tmp_path / "line.toml").write_bytes(content)
    with pytest.raises(InputError, match=says):
        load_line(tmp_path / "line.toml")


def test_a_path_may_start_with_a_tilde_that_names_no_user(tmp_path):
    config = load_line(write_line(tmp_path, line={"recipe": "~corn.toml"}))
    assert config.resolve(config.line.recipe) == tmp_path / "~corn.toml"


def test_a_file_may_state_its_version_and_a_newer_one_is_refused(tmp_path):
    assert load(tmp_path, f"Version = 1\n{CLEAN}", f"version = 1\n{RECIPE}") == load(tmp_path)
    with pytest.raises(InputError, match=r"corn.toml:1: version: this release reads files of version 1"):
        load(tmp_path, recipe=f"version = 2\nnew_key = 1\n{RECIPE}")
