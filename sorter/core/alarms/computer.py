"""The computer, its disk and the daemon's processes."""

from sorter.core.alarms.table import fault, warning

# The computer and its disk.
HOT = warning(
    "hot",
    "The computer's {zone} is at {now_c:.0f} °C, and it slows or shuts down at {limit_c:.0f} °C.",
    "Its fan has stopped, its heat sink is dusty, or the cabinet is too warm.",
    "Clean the fan and the heat sink, and check the cabinet's cooling.",
)
DISK_FILLING = warning(
    "disk-filling",
    "Only {free_mb:.0f} MB are free on the disk of {folder}.",
    "Something else is filling it, such as recordings or logs. Sample images are already giving way.",
    "Free some space.",
)
DISK_FULL = warning(
    "disk-full",
    "The disk of {folder} is full. Sorting goes on, and the counts are kept in a reserve.",
    "Something else has filled it, or a quota has been reached.",
    "Free some space before the daemon is restarted, or alarms and samples may be lost.",
)
UNSAVED_RUN = warning(
    "unsaved-run",
    "The last run ended with its records unsaved. By the reserve, it let {belt_mm:.0f} mm of belt pass unsorted, "
    "and missed {count} rejects.",
    "The disk was full, or could not be written. The counts go into their lots as soon as it can be.",
    "Sort again what passed, and reset. The history may lack some of that run's alarms and samples.",
)
DISK_FROZEN = warning(
    "disk-frozen",
    "The store in {folder} does not answer. Sorting goes on, and what cannot be saved waits in memory.",
    "The disk is failing or busy with something else, or the store's process keeps ending.",
    "Look for disk errors in `journalctl -k`. Saving goes on by itself once the disk answers.",
)
STORE_LOST = warning(
    "store-lost",
    "The store's process died or hung, and has just been started again. It is sent what it had not saved.",
    "It was killed, memory ran out, or the disk stalled.",
    "If this recurs, save the log for support.",
)
CANNOT_STORE = warning(
    "cannot-store",
    "Cannot write to {folder}: {problem}. Sorting goes on, and what cannot be saved waits in memory.",
    "The folder is another user's, the disk has turned read-only, or another program holds the database.",
    "Check line.data_dir and its permissions, and look for disk errors in `journalctl -k`.",
)
STORE_DAMAGED = warning(
    "store-damaged",
    "{path} is damaged ({problem}), so it is left as it is and nothing is saved.",
    "The disk is failing, or the file was replaced or copied while in use.",
    "Rename the folder that holds it, and keep that for support. A running daemon then starts a new one.",
)
STORE_NEWER = warning(
    "store-newer",
    "{path} has schema version {found} and this program knows {known}, so it is left as it is and nothing is saved.",
    "A newer version of sorter has used it.",
    "Install that version again, or rename the folder that holds it. A running daemon then starts a new one.",
)
CLOCK_STEPPED = warning(
    "clock-stepped",
    "The wall clock has just stepped by {step_s:+.0f} s. Sorting does not use it, but dates in the history do.",
    "It was set by hand or by a time server, or the computer has no battery for its clock.",
    "Check the date with `timedatectl`.",
)

# The daemon's own processes.
INTERRUPTED = warning(
    "power-cut",
    "The last run ended while the belt moved. Up to {belt_mm:.0f} mm of belt may have passed unsorted.",
    "The power was cut, the computer failed, or the daemon was killed.",
    "Sort the last product in the good bin again, and reset.",
)
VISION_LOST = fault(
    "vision-lost",
    "The vision process {what}, and is being started again.",
    "The camera's driver or the engine failed, or memory ran out.",
    "Reset once it is back. If this recurs, save the log for support.",
)
VISION_FAILED = fault(
    "vision-failed",
    "{problem}",
    "Vision could not go on, and is being started again.",
    "Put that right, and reset once it is back.",
)
CONTROL_LOST = fault(
    "control-lost",
    "The control process {what}. Up to {belt_mm:.0f} mm of belt, about {count} items, passed unsorted.",
    "It was killed, memory ran out, or the computer stalled.",
    "Sort the last product again, and reset. If this recurs, save the log for support.",
)
SUPERVISOR_LOST = fault(
    "supervisor-lost",
    "The supervisor fell silent, so nothing was watching the line.",
    "It was suspended, or the computer stalled.",
    "Reset. If this recurs, save the log for support.",
)
LEFT_UNSAFE = fault(
    "left-unsafe",
    "Could not {what}.",
    "The device did not answer, or did not obey.",
    "Use the emergency stop, and shut off the air.",
)
"""May still move, or blow."""
