"""Every alarm: its code, the fact, the likely cause and the next step. `sorter alarms` and docs/alarms.md list it."""

# The table is in the order of these imports.
# ruff: noqa: F403, I001
from sorter.alarms.table import TABLE as TABLE, Alarm as Alarm
from sorter.alarms.machine import *
from sorter.alarms.camera import *
from sorter.alarms.vision import *
from sorter.alarms.computer import *
from sorter.alarms.services import *
