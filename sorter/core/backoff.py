"""How long to wait before starting something again that has failed."""

_LONGEST_S = 30.0


class Backoff:
    """The wait doubles with each failure, until a run has lasted `stayed_up_s`."""

    def __init__(self, first_s: float = 0.5, stayed_up_s: float = 60.0) -> None:
        self._first_s, self._stayed_up_s = first_s, stayed_up_s
        self._wait_s = 0.0

    def wait_s(self, lasted_s: float) -> float:
        doubled_s = 0 if lasted_s > self._stayed_up_s else 2 * self._wait_s
        self._wait_s = min(max(doubled_s, self._first_s), _LONGEST_S)
        return self._wait_s
