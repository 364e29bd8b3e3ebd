"""The view, the model and teaching."""

from sorter.core.alarms.table import fault, warning

DARK_VIEW = warning(
    "dark-view",
    "The view is dark.",
    "The lamp is off or has failed, or the lens is capped. Belt that stays unseen is ejected.",
    "Check the lamp, the lens and the exposure.",
)
"""Purges, and stops if that lasts."""
BRIGHT_VIEW = warning(
    "bright-view",
    "The view is overexposed.",
    "Stray light falls on the belt, or the camera's settings have changed. Belt that stays unseen is ejected.",
    "Close the hood, and check the exposure and the gain.",
)
"""Purges, and stops if that lasts."""
COVERED_VIEW = warning(
    "covered-view",
    "The view is covered: {why}.",
    "Something lies on the lens or the window, or product is heaped. Belt that stays unseen is ejected.",
    "Clear the window and the belt. After a change of belt or lamp, start the daemon again.",
)
"""Purges, and stops if that lasts."""
NOTHING_MOVES = warning(
    "nothing-moves",
    "Neither product nor the grain of a moving belt shows in the view.",
    "The lens is covered, or the lamp has failed over a dark belt. Belt that stays unseen is ejected.",
    "Check the lens and the lamp. If the belt is too black or too smooth to show, set vision.plain_belt = true.",
)
"""Purges, and stops if that lasts."""
LIGHT_DRIFT = warning(
    "light-drift",
    "The {light} is at {percent:.0f} % of what it was at the start, so items may be named wrongly.",
    "The lamp is ageing, dust lies on the lamp or the window, or daylight gets in.",
    "Clean the lamp and the window, and close the hood.",
)
FLICKER = warning(
    "flicker",
    "The light flickers, so pictures differ in brightness or have bands.",
    "The lamp runs on mains or a dimmer, or room light gets in.",
    "Use a lamp on direct current or a strobe, and close the hood. Or expose for a whole period of the flicker.",
)
BLURRED = warning(
    "blurred",
    "The picture is blurred: the edges of items are {width_px:.0f} px wide, so small defects may not show.",
    "The lens is out of focus, or the window is misted.",
    "Wipe the window, and focus the lens with `sorter doctor`.",
)
BLIND_STRIP = warning(
    "blind-strip",
    "The camera is blind from {from_mm:.0f} to {to_mm:.0f} mm across the belt, so all that passes there is ejected.",
    "A streak of dirt lies on the window, or a lamp's glare is mirrored in it.",
    "Clean the window, or turn the lamp. If the strip is a guide, run `sorter calibrate LINE belt`.",
)
"""Ejects what passes there."""
SMEARED_WINDOW = warning(
    "smeared-window",
    "A streak or a smear stays in the same place in the view, and what passes under it is ejected.",
    "Dirt lies on the window or the lens, or something hangs into the view.",
    "Clean the window. If it is a part of the machine, leave it out with camera.region.",
)
"""Ejects what passes there."""
SLIPPING = warning(
    "slipping",
    "{percent:.0f} % of the items slip or roll on the belt, so the air may miss them.",
    "They have not come to rest by the camera, or the belt is wet or shakes.",
    "Lower the speed or the feeder's drop, or move the feeder further back. Sort this product again.",
)
STACKED = warning(
    "stacked",
    "{percent:.0f} % of the items lie on others and can hide rejects, so {what} ejected.",
    "The feed is too heavy, or the feeder does not spread it into one layer.",
    "Feed less, raise the speed, or adjust the feeder's spreader.",
)
UNLIKE_PHOTOGRAPHS = warning(
    "unlike-photographs",
    "The first items' light or colour was {percent:.0f} % off the model's photographs, and is taken for normal.",
    "The photographs were taken in other light. Or the line started on discoloured product, which it then accepts.",
    "Check the good bin. Teach the product on this line, which needs no such allowance.",
)
CLUMPS = warning(
    "clumps",
    "{percent:.0f} % of the product lies in clumps, which are ejected whole. The feed is at {feed_percent:.0f} %.",
    "The feed is too heavy, or the product is wet and sticks together.",
    "Feed less, raise the speed, or dry the product. A feeder with a level is turned down by itself.",
)
"""Ejects the clumps, and turns the feeder down."""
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
"""Sorts on, or purges if the colours needed correcting."""
WRONG_TRAVEL = fault(
    "wrong-travel",
    'Items move {seen} in the image, and camera.travel is "{stated}".',
    "The camera was turned, or the line file is wrong. Every verdict would be misplaced, so all belt is ejected.",
    "Run `sorter calibrate LINE scale`, and start the daemon again.",
)
WRONG_SCALE = fault(
    "wrong-scale",
    "Items move {seen_mm:.0f} mm in the image while the belt is thought to move 100 mm.",
    "Items slide on the belt, the encoder slips, or its scale, the drive's or camera.mm_per_px is wrong. "
    "All belt is ejected.",
    "See that items lie still, check the encoder's wheel, run `sorter calibrate LINE scale`, and restart the daemon.",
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
"""Sorts nothing."""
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
