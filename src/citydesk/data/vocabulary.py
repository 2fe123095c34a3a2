"""The one place where ids become array positions."""

from collections.abc import Iterable, Sequence

import numpy as np

from citydesk.data.arrays import Array
from citydesk.data.tables import category_key


class Vocabulary:
    """Texts and their codes. The empty text, like an unknown one, has the code -1."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = list(names)
        self._codes = dict(zip(self.names, range(len(self.names)), strict=True))
        self._free: list[int] = []
        if self._codes.pop("", None) is not None:  # the places of released names
            self._free = [code for code, name in enumerate(self.names) if not name]

    def __len__(self) -> int:
        return len(self.names)

    def get(self, name: str) -> int:
        return self._codes.get(name, -1)

    def find(self, names: Sequence[str]) -> Array:
        known = self._codes.get
        return np.array([known(name, -1) for name in names], np.int32)

    def add(self, names: Sequence[str]) -> Array:
        known, new = self._codes, self._new
        return np.array([known[name] if name in known else new(name) for name in names], np.int32)

    def spelled(self, names: Sequence[str]) -> list[str]:
        """Categories as they are spelled here. A new one keeps the first spelling that is given."""
        if all(name in self._codes for name in names):
            return list(names)
        usual = {"": ""}
        for name in (*self.names, *dict.fromkeys(names)):
            usual.setdefault(category_key(name), name)
        spelling = {name: usual[category_key(name)] for name in {*names} - self._codes.keys()}
        return [spelling.get(name, name) for name in names]

    def rename(self, code: int, name: str) -> None:
        del self._codes[self.names[code]]
        self.names[code], self._codes[name] = name, code

    def release(self, codes: Iterable[int]) -> None:
        """Forget these names. Their codes go to later ones."""
        for code in codes:
            if self.names[code]:
                del self._codes[self.names[code]]
                self.names[code] = ""
                self._free.append(code)

    def _new(self, name: str) -> int:
        if not name:
            return -1
        if self._free:
            code = self._free.pop()
            self.names[code] = name
        else:
            code = len(self.names)
            self.names.append(name)
        self._codes[name] = code
        return code
