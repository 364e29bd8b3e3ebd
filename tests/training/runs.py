"""Training runs inside the test's own process, which spares each one the import of torch."""

import json
import time

from typer.testing import CliRunner

from sorter.cli.main import app
from sorter.training import trainer
from sorter.training.dataset.formats import open_dataset
from sorter.training.plan import TrainingPlan
from sorter.training.start import StartingPoint

TINY = "sieve:width=0.25"


def model_command(*arguments):
    words = ["model", arguments[0], "--threads=1", "--batch=4", "--json", *map(str, arguments[1:])]
    return json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)


def train(dataset, out, start=None, report=lambda progress, loss: None, **plan):
    plan = TrainingPlan(**{"batch": 2} | plan)
    return trainer.train(open_dataset(dataset), out, start or StartingPoint(TINY), plan, time.monotonic(), report)
