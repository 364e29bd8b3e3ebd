from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from sorter.ipc.link import Link


def test_a_peer_that_has_stopped_reading_holds_up_no_sender():
    ours, theirs = Link.pair()
    with ThreadPoolExecutor(1) as thread, closing(ours), closing(theirs):
        thread.submit(lambda: [ours.send(bytes(50_000)) for _ in range(1000)]).result(timeout=10)
        assert 0 < len(theirs.receive()) < 1000
