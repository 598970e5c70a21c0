"""Small operations on sparse tables."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy import sparse


def conditional(joint: sparse.sparray) -> sparse.csr_array:
    """Rows that sum to one."""
    return sparse.csr_array(sparse.diags_array(1 / joint.sum(1).clip(min=1e-30)) @ joint, dtype=np.float32)


def scale_rows(table: sparse.sparray, factors: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(sparse.diags_array(factors.astype(np.float32)) @ table)


def scale_both(table: sparse.sparray, rows: np.ndarray, columns: np.ndarray) -> sparse.csr_array:
    return scale_rows(scale_rows(table, rows).T, columns).T.tocsr()


def best_in_rows(rows: np.ndarray, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `count` highest entries of each row: their places, their ranks in the row, and the row's highest value."""
    order = np.argsort(-values, kind="stable")
    order = order[np.argsort(rows[order], kind="stable")]
    sizes = np.bincount(rows)
    starts = np.repeat(sizes.cumsum() - sizes, sizes)
    ranks = np.arange(len(order)) - starts
    kept = ranks < count
    return order[kept], ranks[kept], values[order[starts[kept]]]


def strongest(table: sparse.sparray, count: int, share: float = 0.0) -> sparse.csr_array:
    """At most `count` entries of each row, each above `share` of the row's highest."""
    cells = table.tocoo()
    places, _, highest = best_in_rows(cells.row, cells.data, count)
    places = places[cells.data[places] > share * highest]
    return sparse.csr_array((cells.data[places], (cells.row[places], cells.col[places])), shape=table.shape)


def ranked(table: sparse.sparray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """[rows, count] each: the columns of each row's highest entries, and their values. Unused places hold -1 and 0."""
    cells = table.tocoo()
    places, ranks, _ = best_in_rows(cells.row, cells.data, count)
    columns, values = np.full((table.shape[0], count), -1, np.int32), np.zeros((table.shape[0], count), np.float32)
    columns[cells.row[places], ranks], values[cells.row[places], ranks] = cells.col[places], cells.data[places]
    return columns, values


def membership(groups: np.ndarray, size: int | None = None) -> sparse.csr_array:
    """[items, groups]: 1 for each item's group. An item of group -1 has an empty row."""
    (items,) = (groups >= 0).nonzero()
    shape = (len(groups), groups.max(initial=-1) + 1 if size is None else size)
    return sparse.csr_array((np.ones(len(items), np.float32), (items, groups[items])), shape=shape)


def numbered(keys: Sequence[Hashable]) -> np.ndarray:
    """Equal keys get equal numbers, and None gets -1."""
    numbers: dict[Hashable, int] = {}
    return np.array([-1 if key is None else numbers.setdefault(key, len(numbers)) for key in keys], int)
