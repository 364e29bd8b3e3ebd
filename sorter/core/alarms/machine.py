"""The start, the devices, the belt and ejection."""

from sorter.core.alarms.table import fault, warning

# Starting up.
BAD_FILE = fault(
    "bad-file",
    "{problem}",
    "The line file, the recipe or the model cannot be used as it is.",
    "Correct it, then reset.",
)
"""Does not start until reset."""
CANNOT_START = fault(
    "cannot-start",
    "{problem}",
    "A check before the first start has failed.",
    "Put that right, then reset.",
)
"""Does not start until reset."""
UNMEASURED = warning(
    "unmeasured",
    "The line will not start, as the distance to outlet {outlets} has only been guessed.",
    "The line file is as `sorter init` wrote it, or the calibration of the outlets was not finished.",
    "Run `sorter calibrate LINE outlets`. Or give distance_mm or pitches in the line file, and restart the daemon.",
)
"""Does not start."""
STAND_IN_FRAMES = warning(
    "no-camera",
    "The line will not start, as it has no camera but the two drawn frames that stand in for one.",
    "The line file is as `sorter init` wrote it.",
    "Run `sorter setup LINE`, or name your camera in the line file.",
)
"""Does not start."""
PLAYED_BACK = warning(
    "recording",
    "The frames come from {path} and not from a camera, so what lies on the belt is not being sorted.",
    'The line file\'s camera.source is "recording" or "video".',
    "To sort real product, name the camera with `sorter setup LINE`.",
)
"""Runs, and fires by the recording."""
LENT = warning(
    "lent",
    "A tool that {who} started has the ports and the camera, and may move the belt.",
    "A technician is testing or calibrating the line.",
    "Wait for it, or end it with `sorter stop`.",
)
"""Does not start."""

# Devices.
NO_CONTACT = fault(
    "no-contact",
    "No contact with {device}: {problem}.",
    "It has no power, its cable is broken, or its settings differ from the line file's.",
    "Check its power, wiring, unit number, baud rate and profile.",
)
DEVICE_REFUSES = fault(
    "device-refuses",
    "There is contact with {device}, but {problem}.",
    "It is another model than its profile describes, or has fewer outputs than the line file uses.",
    "Compare its manual with its profile, address and coils in the line file. `sorter doctor` tries each.",
)
SINGLE_COILS = warning(
    "single-coils",
    "The valves of {device} are switched one at a time, so pulses on several lanes can be late.",
    "The module refuses Modbus function 15, and takes only function 5.",
    'If its outputs are also the bits of a register, use the profile "register". Otherwise watch for missed items.',
)
WATCHDOG = fault(
    "device-watchdog",
    "The watchdog of {device} has tripped, so its outputs may be ignoring commands.",
    "It lost power or contact for a moment.",
    "Check its wiring. If it trips at every start, switch it off in the device and set watchdog = false.",
)
BOARD_RESET = fault(
    "board-reset",
    "The valve board of {device} has lost its queue, so product may have passed unsorted.",
    "It was reset, or its supply dipped as many valves opened.",
    "Check its supply, and sort the last product again.",
)
DRIVE = fault(
    "drive-trip",
    "The drive reports fault {code}.",
    "The motor was overloaded, or the drive lost its supply or its contact.",
    "Look the code up in the drive's manual, remove the cause, and reset.",
)
NOISY_BUS = warning(
    "noisy-bus",
    'On bus "{bus}", {percent:.1f} % of requests fail.',
    "A cable is loose, unshielded or unterminated, or lies beside the motor's.",
    "Check the shield, the common ground and the 120 ohm resistors at both ends.",
)

# Interlocks.
EMERGENCY_STOP = fault(
    "emergency-stop",
    "The emergency stop is active, says {device}.",
    "A button was pressed, or a guard is open.",
    "Make sure that nobody is in danger, release the button and its relay, and reset.",
)
LOW_AIR = fault(
    "low-air",
    "Air pressure is too low to eject, says {device}.",
    "The compressor is off, a hose leaks, or the filter is blocked.",
    "Restore the air, and sort again what reached the good bin while the belt stopped.",
)
BIN_FULL = fault("bin-full", "A bin is full, says {device}.", "It was not changed in time.", "Empty it, and reset.")
INPUT_OFF = fault(
    "input-off",
    "The line cannot run while {device} is off.",
    "What it watches is not ready, or its wire is broken.",
    "Find out why it is off.",
)
UNCONFIRMED = fault(
    "unconfirmed",
    "{count} rejects in a row were not seen by {device}.",
    "The valves are stuck or have no air, the pulses are mistimed, or the sensor is dirty.",
    "Test the outlet, clean the sensor, and sort the last product again.",
)

# The belt.
STALLED = fault(
    "jam",
    "The drive runs, but the encoder shows no forward movement.",
    "The belt is jammed, or the encoder is loose or dead.",
    "Look for a jam, then at the encoder's coupling and cable.",
)
REVERSED = fault(
    "reversed-encoder",
    "The encoder counts backwards while the belt is driven.",
    "Its A and B wires are swapped, or it was mounted the other way round. Or the motor turns the wrong way.",
    "If the belt runs towards the outlets, run `sorter calibrate LINE motion`. If not, reverse the motor.",
)
DRIVE_STANDS = fault(
    "drive-stands",
    "The drive was told to run, but reports no speed.",
    "It takes its commands from its keypad or terminals, or its enable input is open.",
    "Set it to take its commands and its speed from the bus.",
)
BELT_STANDS = fault(
    "belt-stands",
    "The encoder shows no forward movement.",
    "Nobody started the belt, or the encoder is loose.",
    "Start the belt with the line, or look at the encoder's coupling.",
)
OFF_SPEED = fault(
    "off-speed",
    "The drive reports {speed_mm_s:.0f} mm/s where it was set to {set_mm_s:.0f} mm/s, with no encoder to go by.",
    "The drive limits its speed or is overloaded, or its profile has the wrong scale.",
    "Check the drive's speed limit and load, and the scale of `speed` in its profile.",
)
RUNS_ON = fault(
    "runs-on",
    "The belt did not stop when told to.",
    "The drive ignores the bus, or has the wrong profile.",
    "Use the emergency stop.",
)
"""Keeps ejecting while the belt moves."""
NOBODY_STOPPED_IT = fault(
    "not-stopped-by-hand",
    "The line has stopped, but the belt runs on, and product will pass unsorted once this program ends.",
    "There is no drive to stop it.",
    "Stop it by hand.",
)
"""Keeps ejecting while the belt moves."""
JUMP = warning(
    "encoder-jump",
    "The encoder's count jumped or went unread, so the belt between camera and outlets was purged.",
    "The counter lost power or contact.",
    "Check its power and cable.",
)
"""Purges that belt, and sorts on."""
SPEED_UNREAD = warning(
    "speed-unread",
    "The drive's speed went unread for too long, so the belt between camera and outlets was purged.",
    "The drive lost contact.",
    "Check its cable.",
)
"""Purges that belt, and sorts on."""

# Ejection.
LONG_PURGE = fault(
    "long-purge",
    "No verdicts came, and {device} purged for as long as its valves may stay open.",
    "The camera is unplugged, its view is dark, or vision is far too slow.",
    "See the alarms that came before this one, and check the camera and its light.",
)
LONG_OPEN = fault(
    "valve-on-time",
    "A valve of {device} was open for as long as it may be.",
    "Something lies still in the view, or one lane carries nothing but rejects.",
    "Clear the belt and the window, and check the feed.",
)
MISSED = warning(
    "missed",
    "{count} rejects passed their outlet without a pulse that could remove them.",
    "A verdict came late, the valves had no contact or no air to spare, or an item lay beside the nozzles.",
    "Sort this product again, and run `sorter check`.",
)
"""Sorts on. The alarm stays until reset."""
LEAK = warning(
    "leak",
    "{belt_mm:.0f} mm of belt passed unsorted while the valves could not act.",
    "The valves had no contact or no air.",
    "Sort this product again.",
)
"""Sorts on. The alarm stays until reset."""
REJECT_RUN = warning(
    "reject-run",
    "{percent:.0f} % of the last items were ejected, far above normal.",
    "The product is bad or is not the recipe's, or the light or the focus has changed.",
    "Look in the reject bin, and check the recipe.",
)

# Speed and load.
SLOWED = warning(
    "slowed",
    "The belt runs at {speed_mm_s:.0f} mm/s and not at {set_mm_s:.0f} mm/s, held by the {limit} limit.",
    "The line cannot sort well at its set speed.",
    "`sorter check` says what would lift the limit.",
)
"""Sorts on, more slowly."""
OVERLOAD = warning(
    "overload",
    "The line cannot keep up, so the feed is at {feed_percent:.0f} % and the belt at {speed_percent:.0f} %.",
    "Too much product comes, or the computer is hot or busy with something else.",
    "Feed less, or see what else the computer is doing. The line speeds up again by itself.",
)
"""Turns the feeder down, and then the belt. Purges belt that vision did not reach."""
CROWDED = warning(
    "crowded",
    "Items cover {percent:.0f} % of the belt, so they touch, and good ones go out with the bad.",
    "The feed is too heavy for the belt's speed.",
    "Feed less, or raise the speed.",
)
"""Turns the feeder down."""
