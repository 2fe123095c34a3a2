"""What is fixed when a test starts, and the arm that it gives each unit."""

from bisect import bisect
from hashlib import blake2b
from itertools import accumulate
from typing import NamedTuple

OWN = "own"  # the arm that keeps the box which the site had before
ALL_BOXES = ""


class ABTest(NamedTuple):
    name: str
    box: str
    arms: list[str]  # the control first
    shares: list[float]  # they add up to 1
    tightest_at: int  # the number of units at which its intervals are at their best
    started: int
    stopped: int | None = None

    @property
    def where(self) -> str:
        return "all boxes" if self.box == ALL_BOXES else f"the box '{self.box}'"

    def covers(self, box: str) -> bool:
        return self.box in (ALL_BOXES, box)

    def overlaps(self, box: str) -> bool:
        """With a test on this box, or on all."""
        return box == ALL_BOXES or self.covers(box)

    def arm_of(self, unit: str, secret: bytes) -> str:
        """The same on every worker, and unrelated to the unit's arm in any other test."""
        drawn = blake2b(f"{self.name}\n{unit}".encode(), key=secret, person=b"arm", digest_size=6)
        position = int.from_bytes(drawn.digest()) / 2**48
        return self.arms[bisect(list(accumulate(self.shares[:-1])), position)]
