"""Times and durations as Kubernetes and the contract write them."""

import re
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = re.compile(rf"([0-9]{{1,9}}(?:\.[0-9]+)?)({'|'.join(_SECONDS)})")


def parse_duration(text: str) -> timedelta:
    """Parses a duration such as `90s`, `1h30m` or `0`, or raises `ValueError`."""
    if text != "0" and (not 0 < len(text) < 100 or _PART.sub("", text)):
        raise ValueError("expected a duration like 90s or 1h30m")
    return timedelta(seconds=sum(float(amount) * _SECONDS[unit] for amount, unit in _PART.findall(text)))


def with_zone(time: datetime) -> datetime:
    """A plugin's local time is UTC."""
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def format_time(time: datetime) -> str:
    return with_zone(time).astimezone(UTC).isoformat().replace("+00:00", "Z")


def from_millis(millis: int) -> datetime:
    return _EPOCH + millis * _MILLISECOND


def to_millis(time: datetime) -> int:
    """Rounds up, so that a call that is asked for never comes early."""
    return max(0, -((_EPOCH - with_zone(time)) // _MILLISECOND))
