"""The keys under which fits and scores are stored."""

from typing import Any, NamedTuple

from erasebench.protocol.fingerprints import fingerprint

# Raise this with any change to splits or seeds. Stored results are then neither reused nor put in
# one table with new ones.
PROTOCOL = 1


class Key(NamedTuple):
    now: Any
    #: As releases without revisions computed it, so that their results are found too.
    then: Any

    @classmethod
    def of(cls, *parts: Any) -> "Key":
        """From plain values and other keys."""
        pairs = [each if isinstance(each, Key) else (each, each) for each in parts]
        return cls(*(fingerprint(*era) for era in zip(*pairs, strict=True)))

    @classmethod
    def listing(cls, keys: "list[Key]") -> "Key":
        return cls([each.now for each in keys], [each.then for each in keys])

    def also(self, *parts: Any) -> "Key":
        """With something that those releases overlooked."""
        return Key(fingerprint(self.now, *parts), self.then)
