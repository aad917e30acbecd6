"""Arrays that grow at a cost that follows what is added."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from crowdpilot.sdk import IntArray


class Column:
    def __init__(self, dtype: DTypeLike = np.int64, fill: object = 0) -> None:
        self._storage: NDArray[Any] = np.empty(0, dtype)
        self._fill = fill
        self.values = self._storage

    def __len__(self) -> int:
        return len(self.values)

    def grow_to(self, size: int) -> None:
        if size > len(self._storage):
            self._storage = np.full(2 * size, self._fill, self._storage.dtype)
            self._storage[: len(self.values)] = self.values
        self.values = self._storage[: max(size, len(self.values))]

    def extend(self, values: ArrayLike) -> None:
        start = len(self.values)
        self.grow_to(start + np.size(values))
        self.values[start:] = values


class Groups:
    """Members numbered in order of arrival, each in one group, chained newest to oldest."""

    def __init__(self) -> None:
        self.group_of = Column()
        self._older = Column()
        self._newest = Column(fill=-1)

    def extend(self, groups: IntArray, group_count: int) -> None:
        self._newest.grow_to(group_count)
        if not len(groups):
            return
        order = np.argsort(groups, kind="stable")
        members, sorted_groups = order + len(self.group_of), groups[order]
        starts = np.concatenate([[True], sorted_groups[1:] != sorted_groups[:-1]])
        older = np.empty_like(members)
        older[order] = np.where(starts, self._newest.values[sorted_groups], np.roll(members, 1))
        ends = np.roll(starts, -1)
        self._newest.values[sorted_groups[ends]] = members[ends]
        self._older.extend(older)
        self.group_of.extend(groups)

    def members(self, groups: IntArray) -> IntArray:
        """The members of these distinct groups, oldest first."""
        found = [np.empty(0, np.int64)]
        front = self._newest.values[groups]
        while len(front := front[front >= 0]):
            found.append(front)
            front = self._older.values[front]
        return np.sort(np.concatenate(found))
