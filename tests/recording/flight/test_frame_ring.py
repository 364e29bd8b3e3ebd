import os
import random

from sorter.recording.flight.frame_ring import FrameRing


def test_an_entry_is_read_as_it_was_written_or_not_at_all():
    frame_ring, chance, written = FrameRing.create(10_000), random.Random(0), {}
    reader = FrameRing(os.dup(frame_ring.descriptor))
    for number in range(1, 300):
        written[number] = chance.randbytes(chance.choice([0, 10, 3000, 9000, 20_000]))
        frame_ring.append(("entry", number), written[number])
        kept = {
            each: body for each in range(max(number - 30, 1), number + 2) if (body := reader.body(each)) is not None
        }
        assert kept.items() <= written.items() and sum(map(len, kept.values())) <= 10_000
        assert (number in kept) == (len(written[number]) < 10_000)
        assert all(reader.head(each) == ("entry", each) for each in kept)


def test_an_entry_that_is_overwritten_while_it_is_read_is_not_given(monkeypatch):
    frame_ring, pread = FrameRing.create(10_000), os.pread
    frame_ring.append((), b"a" * 6000)

    def read_as_another_is_written(descriptor, length, offset):
        if length == 6000:
            frame_ring.append((), b"b" * 6000)
        return pread(descriptor, length, offset)

    monkeypatch.setattr(os, "pread", read_as_another_is_written)
    assert frame_ring.body(1) is None
