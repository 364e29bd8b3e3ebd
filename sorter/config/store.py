"""The line file's [store] table."""

from pydantic import Field

from sorter.config.toml_file import Section


class StoreOptions(Section):
    samples_mb: float = Field(default=500, ge=0, le=10_000)
    """The room for sample images, such as 500. They show rejects and doubtful items, and the oldest go first. 0 keeps
    none."""
    flights_mb: float = Field(default=500, ge=0, le=100_000)
    """The room for saved flights, such as 500. A flight is the last seconds before a fault. The oldest go first, and 0
    saves none."""
    flight_memory_mb: int = Field(default=32, ge=0, le=4000)
    """The memory for the last frames, such as 32. It must hold four. With 0, `sorter record` cannot record from a
    running daemon."""
    keep_days: float = Field(default=730, ge=1, le=36_500)
    """A number of days, such as 730. Alarms, changes and states are kept for so many days of running, up to 100,000 of
    each. Lots are kept for good."""
    min_free_mb: float = Field(default=500, ge=1, le=1_000_000)
    """The free space below which to warn. A tenth of the disk counts instead if that is less. Samples are removed to
    keep twice as much free."""
