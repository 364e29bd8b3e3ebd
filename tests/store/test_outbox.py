import pickle

from sorter.store.events import Changed, Cut, Described, Dropped, Entry, Sample, Stamp
from sorter.store.outbox import MOST_BYTES, MOST_ENTRIES, Outbox
from tests.store.bench import sample

NOW = Stamp(0, 0, True)


def drained(*events):
    outbox, entries = Outbox(), []
    for event in events:
        outbox.put(Entry.of(event, NOW))
    while outbox.waiting:
        batch = outbox.take(NOW)
        assert len(pickle.dumps(batch)) < 125_000
        entries += batch
        outbox.confirm(outbox.sent)
    return {kind: [each.values for each in entries if each.kind is kind] for kind in (Changed, Sample, Dropped)}


def changes(number):
    return [Changed("test", "speed", None, index) for index in range(number)]


def test_samples_are_dropped_first_and_the_loss_is_recorded():
    sent = drained(*changes(MOST_ENTRIES - 4), *[sample()] * 10)
    assert (len(sent[Changed]), len(sent[Sample])) == (MOST_ENTRIES - 4, 4)
    assert sent[Dropped] == [{"events": 0, "samples": 6}]


def test_with_no_sample_left_the_oldest_events_go():
    sent = drained(sample(), *changes(MOST_ENTRIES + 2))
    assert [each["new"] for each in sent[Changed]] == list(range(2, MOST_ENTRIES + 2))
    assert sent[Dropped] == [{"events": 2, "samples": 1}]


def test_memory_is_bounded_and_an_image_too_large_for_a_message_blocks_nothing():
    sent = drained(sample(200_000), *[sample(100_000)] * 100, Changed(*["\N{EAR OF MAIZE}" * 10**5] * 4))
    assert len(sent[Sample]) == (MOST_BYTES - 112_000) // 100_300 and len(sent[Changed]) == 1
    assert sent[Dropped] == [{"events": 0, "samples": 101 - len(sent[Sample])}]


def test_only_what_was_not_confirmed_is_sent_again():
    outbox = Outbox()
    for change in changes(5):
        outbox.put(Entry.of(change, NOW))
    outbox.take(NOW)
    outbox.confirm(3)
    outbox.rewind()
    assert [each.values["new"] for each in outbox.take(NOW)] == [3, 4] and outbox.sent == 5


def test_a_change_of_lot_is_never_dropped():
    outbox = Outbox()
    for event in (Cut(b"[]"), Described("B-1042"), *changes(MOST_ENTRIES + 10)):
        outbox.put(Entry.of(event, NOW))
    assert [each.kind for each in outbox.take(NOW)[:4]] == [Dropped, Cut, Described, Changed] and outbox.vital == 2
    outbox.confirm(3)
    assert outbox.vital == 0
