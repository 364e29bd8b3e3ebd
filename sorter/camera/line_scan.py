"""A source of line-scan blocks, stored or live, as a source of stitched frames."""

from collections import deque
from collections.abc import Iterator

from sorter.camera.frames import DamagedFrame, Frame, LiveSource, Stored, view_length_mm
from sorter.camera.stitcher import Stitcher
from sorter.camera.tally import lost_frames
from sorter.config.camera import CameraConfig
from sorter.core.items import NotInspected
from sorter.schedule.position import Track

_CHECK = "Check camera.mm_per_line or camera.trigger_every_mm"


class StitchedFrames:
    def __init__(self, blocks: Stored, camera: CameraConfig, block_mm: float) -> None:
        self.blocks, self._camera, self._block_mm = blocks, camera, block_mm
        self._stitcher = stitcher = Stitcher(camera, blocks.format, block_mm, exact=True)
        self.format, self.pixels, self.release = stitcher.format, stitcher.pixels, stitcher.release
        self.close = blocks.close
        self.warnings: list[str] = getattr(blocks, "warnings", [])

    def frames(self) -> Iterator[Frame]:
        made = unshown = waiting = 0
        for block in self.blocks.frames():
            if self._stitcher.gap_before(block):
                unshown, waiting = unshown + waiting, 0
            try:
                frames = self._stitcher.add(block, self.blocks.pixels(block))
            except DamagedFrame as damage:
                self._stitcher.interrupt()
                self.warnings.append(f"{damage}. Its belt is not inspected.")
                unshown, waiting = unshown + waiting, 0
                continue
            finally:
                self.blocks.release(block)
            waiting = 0 if frames else waiting + 1
            made += len(frames)
            yield from frames
        view_mm = view_length_mm(self._camera, self.format)
        if not made:
            message = f"no {view_mm:.0f} mm of its blocks adjoin, if each is {self._block_mm:.4g} mm long."
            raise self._camera.error(("scan",), f"{message} {_CHECK}, or give more blocks.")
        if unshown + waiting:
            self.warnings.append(
                f"{unshown + waiting} of the blocks are not inspected: less than {view_mm:.0f} mm adjoin around them."
            )


class StitchedCamera:
    exhausted = False

    def __init__(self, blocks: LiveSource, camera: CameraConfig, block_mm: float) -> None:
        self._blocks = blocks
        self._ready: deque[Frame] = deque()
        self._stitcher = stitcher = Stitcher(camera, blocks.format, block_mm, exact=False)
        self.format, self.pixels, self.release = stitcher.format, stitcher.pixels, stitcher.release
        self.exposure_s, self.tally, self.expose, self.close = (
            blocks.exposure_s,
            blocks.tally,
            blocks.expose,
            blocks.close,
        )

    def take(self, track: Track, now_s: float) -> Frame | NotInspected | None:
        while not self._ready:
            block = self._blocks.take(track, now_s)
            if not isinstance(block, Frame):
                if block:
                    self._stitcher.interrupt()
                return block
            gap_mm = self._stitcher.gap_before(block)
            try:
                self._ready += self._stitcher.add(block, self._blocks.pixels(block))
            finally:
                self._blocks.release(block)
            if gap_mm:
                return lost_frames(f"two blocks are {gap_mm:.0f} mm from adjoining. {_CHECK}, and the top line rate")
        return self._ready.popleft()
