"""What a line of trays or rollers can do, worked out from the line file and the size of the view."""

from sorter.config.line import LineFile
from sorter.core.status import View
from sorter.pipeline.budget.devices import Notes


def check_carriers(notes: Notes, config: LineFile, view: View | None) -> None:
    if not config.has_carriers:
        return
    say, carriers = config.source.say, config.carriers
    name = "trays" if config.line.kind == "trays" else "cups"
    if carriers.pitch_mm:
        notes.facts.append(f"{config.line.speed_mm_s / carriers.pitch_mm:.1f} {name} a second pass in each lane.")
    elif config.line.kind == "trays":
        unknown = "unless the recording's frames come evenly, " * (config.camera.source == "recording")
        message = f"is not given, so {unknown}all chain that no frame shows is purged. Add it."
        notes.warnings.append(say(("carriers", "pitch_mm"), message))
    for index, outlet in enumerate(config.outlets):
        if not outlet.stroke_ms:
            message = (
                f'"{outlet.name}" is taken for air, or a gate that may be held open past many {name}. '
                "If it is a pusher, or must go back after each, give its stroke_ms and recovery_ms."
            )
            notes.warnings.append(say(("outlet", index), message))
    step_mm = config.camera.pitch_mm
    if view and step_mm and carriers.views > 1 and (most := int(view.length_mm // step_mm)) < carriers.views:
        message = (
            f"a frame comes every {step_mm:g} mm of a view that is {view.length_mm:.0f} mm long, so a fruit is whole "
            f"in at most {most}, and every one would be rejected. Lower it, or let the camera see more cups."
        )
        notes.failures.append(say(("carriers", "views"), message))
