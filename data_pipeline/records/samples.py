"""Training samples as rows of a dataset, and how often each is drawn."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np


@dataclasses.dataclass(frozen=True)
class Samples:
    """The rows that play each role, such as "side" and "frontal", and a class for each sample."""

    roles: Mapping[str, np.ndarray]
    labels: np.ndarray  # they follow the first role
    unpaired: bool = False  # each role is shuffled on its own
    morph: float = 0  # the share of samples that are mixed with another of the same pose
    restage: float = 0  # the share that get other light, backgrounds and faults
    heads: bool = False  # whole heads, as `heads.pairs.HeadPair`, in place of aligned faces
    yaw_range: tuple[float, float] = (0, np.inf)  # for views that are rendered afresh

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def first_rows(self) -> np.ndarray:
        return next(iter(self.roles.values()))

    def balanced(self, power: float) -> Samples:
        """Repeats the samples of small classes. A power of 1 evens the classes out."""
        counts = np.bincount(self.labels)[self.labels]
        repeats = np.round((counts.max() / counts) ** power).astype(int)
        roles = {role: rows.repeat(repeats) for role, rows in self.roles.items()}
        return dataclasses.replace(self, roles=roles, labels=self.labels.repeat(repeats))

    def mixed(self, groups: np.ndarray, shares: Sequence[float]) -> Samples:
        """Repeats samples until each group has its share. `groups` has the group of each row."""

        def repeated(rows: np.ndarray) -> np.ndarray:
            members = [np.flatnonzero(groups[rows] == group) for group in range(len(shares))]
            total = max(len(x) / share for x, share in zip(members, shares, strict=True))
            random = np.random.default_rng(0)  # picks those that come once more than the others
            return np.concatenate(
                [
                    np.resize(random.permutation(x), round(total * share))
                    for x, share in zip(members, shares, strict=True)
                ]
            )

        roles = {role: rows[repeated(rows)] for role, rows in self.roles.items()}
        return dataclasses.replace(self, roles=roles, labels=self.labels[repeated(self.first_rows)])
