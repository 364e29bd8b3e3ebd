"""One unbroken run of a GenICam camera's frames, in which each is checked and accounted for."""

import math
from collections import deque

from sorter.camera.frames import DamagedFrame, Format
from sorter.camera.gentl import CameraConnection, Delivery
from sorter.camera.settings import latch_features
from sorter.camera.tally import FrameCounts, FrameIds, PulseCounter, Watermark, lost_frames
from sorter.camera.triggers import Trigger
from sorter.config.camera import CameraSettings
from sorter.core.errors import Fault
from sorter.core.items import NotInspected

SILENT_S = 2.0
TRANSFER_S = 0.2
"""The longest that a frame takes to come, from the end of its exposure."""


class Silence(Fault):
    """The camera answers, but sends no frames."""


class Stream:
    """Any `Fault` ends it."""

    def __init__(
        self,
        connection: CameraConnection,
        settings: CameraSettings,
        trigger: Trigger,
        format: Format,
        tally: FrameCounts,
    ) -> None:
        self._connection, self._trigger, self._format, self._tally = connection, trigger, format, tally
        self._features = connection.features
        self._pixels, self._exposure_s = settings.pixel_format, (settings.exposure_us or 0) / 1e6
        self._latch = latch_features(self._features)
        self._ids, self._watermark, self._pulses = FrameIds(), Watermark(), PulseCounter()
        self._ready: deque[Delivery | NotInspected] = deque()
        self._owed_from_s = self._fired_s = math.inf
        self._probed_s = -math.inf
        connection.start(settings.buffers)

    def latch(self) -> int | None:
        if self._latch is None:
            return None
        self._features.run(self._latch[0])
        return int(self._features.get(self._latch[1]))

    def demand(self, now_s: float) -> bool:
        """A frame is due. A software trigger waits for the last one's frame, as a busy camera would ignore it."""
        if self._trigger.source == "Software":
            if self._fired_s < math.inf:
                return False
            self._features.run("TriggerSoftware")
            self._fired_s = now_s
        self._owed_from_s = min(self._owed_from_s, now_s)
        return True

    def next(self, now_s: float) -> Delivery | NotInspected | None:
        if not self._ready:
            try:
                delivery = self._connection.fetch()
                if delivery is None:
                    return self._idle(now_s)
                self._receive(delivery)
            except DamagedFrame as damage:
                self._tally.damaged += 1
                self._ids.damaged()
                self._ready.append(lost_frames(str(damage)))
            self._owed_from_s = self._fired_s = math.inf
        return self._ready.popleft()

    def _receive(self, delivery: Delivery) -> None:
        if (delivery.pixels, delivery.format) != (self._pixels, self._format):
            delivery.give_back()
            raise DamagedFrame(
                f"the camera now sends {describe(delivery.pixels, delivery.format)}, "
                f"not {describe(str(self._pixels), self._format)}. Restore its settings, or start the daemon again"
            )
        self._tally.received += 1
        lost = self._ids.lost_before(delivery.frame_id)
        if lost is None:
            delivery.give_back()
            self._tally.stale += 1
            self._ready.append(lost_frames(f"frame {delivery.frame_id} came again, or out of order"))
            return
        if lost:
            self._ready.append(self._tally.lose(lost))
        if self._trigger.counted_by == "watermark":  # Guard: an ignored trigger shows in the camera's count.
            stamp = delivery.raw[0, :4].tobytes()[:4]
            if ignored := self._watermark.ignored(stamp, self._tally.taken):
                self._ready.append(self._tally.ignore(ignored))
        self._ready.append(delivery)

    def _idle(self, now_s: float) -> NotInspected | None:
        """Deadlines are judged only with nothing left to fetch, so that a busy host is not blamed on the camera."""
        if self._trigger.source is None:
            self.demand(now_s)
        if now_s - self._owed_from_s > SILENT_S + self._exposure_s:  # Guard: a camera stays silent.
            raise Silence(f"The camera has sent no frame for {SILENT_S:g} s. Check its cable and its trigger.")
        comes_within_s = self._exposure_s + TRANSFER_S
        if now_s - self._fired_s > comes_within_s:
            self._fired_s = math.inf
            return self._tally.ignore(1)
        if self._trigger.source and now_s - self._probed_s > comes_within_s:
            self._probed_s = now_s
            # Between triggers, only a read tells a waiting camera from one that is gone.
            if self._trigger.counted_by != "counter":
                self._features.get("Width")
            elif ignored := self._pulses.ignored(self._features.get("CounterValue"), self._tally.taken):
                return self._tally.ignore(ignored)
        return None


def describe(pixels: str, format: Format) -> str:
    return f"{format.width_px}×{format.height_px} {pixels}"
