"""Alarms of the view, the model and teaching."""

from sorter.alarms.table import fault, warning

DARK_VIEW = warning(
    "dark-view",
    "The view is dark.",
    "The lamp is off or has failed, or the lens is capped. Belt that stays unseen is ejected.",
    "Check the lamp, the lens and the exposure.",
)
BRIGHT_VIEW = warning(
    "bright-view",
    "The view is overexposed.",
    "Stray light falls on the belt, or the camera's settings have changed. Belt that stays unseen is ejected.",
    "Close the hood, and check the exposure and the gain.",
)
COVERED_VIEW = warning(
    "covered-view",
    "The view is covered: {why}.",
    "Something lies on the lens or the window, or product is heaped. Belt that stays unseen is ejected.",
    "Clear the window and the belt. After a change of belt or lamp, start the daemon again.",
)
NOTHING_MOVES = warning(
    "nothing-moves",
    "Neither product nor the grain of a moving belt shows in the view.",
    "The lens is covered, or the lamp has failed over a dark belt. Belt that stays unseen is ejected.",
    "Check the lens and the lamp. If the belt is too black or too smooth to show, set vision.plain_belt = true.",
)
LIGHT_DRIFT = warning(
    "light-drift",
    "The {light} is at {percent:.0f} % of what it was at the start, so items may be named wrongly.",
    "The lamp is ageing, dust lies on the lamp or the window, or daylight gets in.",
    "Clean the lamp and the window, and close the hood.",
)
DIRTY_BELT = warning(
    "dirty-belt",
    "The belt is dirty: {why}.",
    "Dust, juice or crumbs have built up on it, or on the window. Good product goes out with them.",
    "Clean the belt and the window, and check the scraper.",
)
STALE_CALIBRATION = warning(
    "stale-calibration",
    "The stored empty view does not fit: {why}.",
    "The camera, the lamp or the belt was changed. If its colours needed correcting, belt is ejected until it fits.",
    "Clear the view. If that does not help, run `sorter calibrate LINE belt`.",
)
WRONG_TRAVEL = fault(
    "wrong-travel",
    'Items move {seen} in the image, and camera.travel is "{stated}".',
    "The camera was turned, or the line file is wrong. Every verdict would be misplaced, so all belt is ejected.",
    "Run `sorter calibrate LINE scale`, and start the daemon again.",
)
WRONG_SCALE = fault(
    "wrong-scale",
    "Items move {seen_mm:.0f} mm in the image while the belt is thought to move 100 mm.",
    "camera.mm_per_px, encoder.counts_per_mm or the drive's scale is wrong, or the encoder slips. All belt is ejected.",
    "Check the encoder's wheel, run `sorter calibrate LINE scale`, and start the daemon again.",
)
WHOLE_FRAMES = warning(
    "whole-frames",
    "Inspecting whole frames from now on, which is slower: in an audit, {why}.",
    "Items are too like the belt to be found, or the model answers otherwise when they are packed.",
    "Use a belt of another colour, lower vision.contrast, or train the model with sorter. Then start the daemon again.",
)
NOT_FINITE = fault(
    "non-finite",
    "The model gave a result that is not a number, or a class that has no name.",
    "It overflows at this precision, its file is damaged, or its list of classes is too short.",
    "Export or quantise it again, or name all of its classes.",
)
TEACHING = warning(
    "teaching",
    "The line is being taught, so nothing is sorted: all product {where}.",
    "Teach mode is on.",
    "Put a recipe in force, or end teaching, once the batch has left the belt.",
)
NOT_RECORDING = warning(
    "not-recording",
    "No more crops are being recorded: {why}.",
    "The class has enough, or there is no room for more.",
    "Go on to the next class, or make room and begin this one again.",
)
TRIAL_FAILED = warning(
    "trial-failed",
    "The recipe on trial gives no more verdicts: {why}.",
    "Its model or its engine has failed. The line sorts on.",
    "End the trial, and do not use that model.",
)
ITEM_LOG = warning(
    "item-log",
    "The item log {path} is not being written: {why}.",
    "Its disk is full or has stalled. Sorting goes on, but the log will lack items.",
    "Make room, or check the disk.",
)
