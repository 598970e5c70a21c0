"""Reads from a run's history how strong each edge was, and which routes taught it."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations

from polygon_hf.record import Record, edge_key


@dataclass
class EdgeHistory:
    name: str
    strengths: dict[float, float] = field(default_factory=dict)  # by minute
    taught: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))  # by a route's language: minutes


def edge_histories(record: Record) -> list[EdgeHistory]:
    """Of the edges that were measured, the weakest at the end first."""
    histories = []
    for a, b in combinations(record.languages, 2):
        edge = EdgeHistory(f"{a}–{b}")
        for entry in record.history:
            if edge_key(a, b) in entry:
                edge.strengths[entry["minutes"]] = entry[edge_key(a, b)]
            for pivot in record.languages:
                if edge_key(a, b, pivot) in entry:
                    edge.taught[pivot].append(entry["minutes"])
        histories.append(edge)
    return sorted((edge for edge in histories if edge.strengths), key=lambda edge: edge.strengths[max(edge.strengths)])
