"""The maps that a driver sees: their names, units, scaling and words, each stated once."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Channel:
    """A map is shown to the policy as log(1 + value / `knee`), scaled to end at 1."""

    name: str
    unit: str
    knee: float
    low: str  # what a sentence calls a coldspot
    high: str  # and a hotspot


CHANNELS = (
    Channel("pickups", "pickups an hour", 0.25, "the scarce pickups", "the many pickups"),
    Channel("volume", "taxis an hour", 1.0, "light traffic", "heavy traffic"),
    # Speed spans no decades, so its knee is far away.
    Channel("speed", "km/h while moving", 1000.0, "slow traffic", "fast traffic"),
    Channel("waiting", "seconds waited, each taxi", 10.0, "short waits", "long waits"),
)
TRAFFIC = tuple(channel.name for channel in CHANNELS)
UNITS = tuple(channel.unit for channel in CHANNELS)
# Their places in an observation, whose channel 0 is not a map.
TRAFFIC_CHANNELS = tuple(range(1, 1 + len(CHANNELS)))
