"""Every alarm: its code, the fact, the likely cause and the next step. `sorter alarms` lists them.

A fault stops the line, and with a warning it sorts on. Where it does otherwise, a docstring below the alarm says so,
for docs/reference/alarms.md.
"""

# The table is in the order of these imports.
# ruff: noqa: F403, I001
from sorter.core.alarms.table import TABLE as TABLE, Alarm as Alarm
from sorter.core.alarms.machine import *
from sorter.core.alarms.camera import *
from sorter.core.alarms.vision import *
from sorter.core.alarms.computer import *
from sorter.core.alarms.services import *
