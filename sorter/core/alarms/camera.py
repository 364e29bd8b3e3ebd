"""The camera and its frames."""

from sorter.core.alarms.table import warning

CAMERA_GONE = warning(
    "camera-gone",
    "The camera is being reconnected: {why}.",
    "It is unplugged, has no power, or has hung. Belt that stays unseen is ejected.",
    "Check its cable and its supply. It is taken up again by itself.",
)
"""Purges, and stops if that lasts."""
CAMERA_SILENT = warning(
    "camera-silent",
    "The belt moves, but the camera sends no frames.",
    "Its trigger does not come, or the recording has ended. Belt that stays unseen is ejected.",
    "Check the camera's cable and the wiring of its trigger.",
)
"""Purges, and stops if that lasts."""
CAMERA_FROZEN = warning(
    "camera-frozen",
    "The camera sends the same picture again while the belt moves.",
    "It has hung, or is set to send a test pattern. Belt that stays unseen is ejected.",
    "Switch the camera off and on.",
)
"""Purges, and stops if that lasts."""
LOST_FRAMES = warning(
    "lost-frames",
    "Frames are being lost: {why}.",
    "The link is poor or too slow, or the computer is busy. Belt that no other frame shows is ejected.",
    "Test the camera with `sorter camera grab --frames 100`.",
)
"""Purges belt that no frame shows."""
UNPLACED_FRAMES = warning(
    "unplaced-frames",
    "Frames cannot be placed on the belt: {why}.",
    "The moment of their exposure is in doubt, or the encoder went unread. Belt that stays unseen is ejected.",
    "Check the encoder's bus, and test the camera's clock with `sorter camera grab`.",
)
"""Purges belt that no frame shows."""
OUT_OF_STEP = warning(
    "out-of-step",
    "{count} of the last {pulses} pulses came where no tray or cup was due.",
    "The sensor is loose or picks up noise, or carriers.pitch_mm is wrong. Chain that stays unseen is ejected.",
    "Measure the pitch over ten carriers, and check the sensor and its cable.",
)
"""Purges chain that no frame shows."""
