"""Weighs all the evidence into a lexicon."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from itertools import combinations
from threading import Lock

import psutil
from scipy import sparse
from torch import Tensor

from polygon_hf.bootstrap.evidence.base import Evidence, Pair
from polygon_hf.bootstrap.evidence.contexts import Contexts, profiles
from polygon_hf.bootstrap.evidence.vectors import MappedVectors
from polygon_hf.bootstrap.families import Families
from polygon_hf.bootstrap.forms import FormMatcher, best_partners, joint_table, shared_out
from polygon_hf.bootstrap.lexicon import CANDIDATES, Lexicon, Match
from polygon_hf.bootstrap.matching import Matcher, isolate_boundary
from polygon_hf.bootstrap.routes import Routes, pairs_to_match
from polygon_hf.bootstrap.tables import conditional, scale_both
from polygon_hf.model.threads import side_by_side

TEMPERATURE = 0.06
KNOWN = 1.0  # bonus for two families that a word list or parallel text links
TRIANGLE = 0.3  # and for two on which the routes through other languages agree
LEAST_TRUST = 0.9  # in a route, to spend the time of a second match on it
BYTES_PER_CELL = 48  # of a table of families by families, while a pair is matched, with room to spare


def known_pairs(sources: Sequence[Evidence], a: str, b: str) -> sparse.csr_array | None:
    """[forms, forms]: the surest word of any source on each pair."""
    tables = [table for source in sources if (table := source.known_pairs(a, b)) is not None]
    return reduce(sparse.csr_array.maximum, tables) if tables else None


def by_counts(families: Mapping[str, Families], sources: Sequence[Evidence], seed: int, triangles: bool) -> Lexicon:
    """With `triangles`, a pair is matched again with the evidence of its routes, unless they are much weaker."""
    every_pair = list(combinations(families, 2))
    known = {pair: table for pair in every_pair if (table := known_pairs(sources, *pair)) is not None}
    contexts = {code: profiles(side.heads) for code, side in families.items()}
    one_at_a_time = Lock()  # a source may learn and cache what all pairs share

    def match(pair: Pair, routes: Routes | None = None) -> Match:
        first, second = (families[code] for code in pair)
        matcher = Matcher(first.heads, second.heads, (Contexts(contexts[pair[0]]), Contexts(contexts[pair[1]])))
        for source in sources:
            with one_at_a_time:
                similarities = source.similarities(*pair)
            if similarities is not None:
                matcher.add(similarities)
        if pair in known:
            matcher.favour((first.members.T @ known[pair] @ second.members).minimum(1), KNOWN)
        by_route = None
        if routes:
            joint, trust = routes.joint(*pair), routes.trust(*pair)
            matcher.favour(trust * _either_way(first.members.T @ joint @ second.members), TRIANGLE)
            by_route = trust * _either_way(joint)
        found = FormMatcher(first, second, matcher.match(seed)).match(known.get(pair), by_route)
        return found._replace(strength=max(found.strength, _share_known(known.get(pair), first)))

    def match_all(pairs: list[Pair], routes: Routes | None = None) -> dict[Pair, Match]:
        largest = max(len(side.heads) for side in families.values())
        room = psutil.virtual_memory().available // (BYTES_PER_CELL * largest**2)
        return dict(zip(pairs, side_by_side(partial(match, routes=routes), pairs, room), strict=True))

    matches = match_all(pairs_to_match(families, known))
    routes = Routes(families, matches)
    if taught := [pair for pair in matches if triangles and routes.trust(*pair) >= LEAST_TRUST]:
        matches |= match_all(taught, routes)
        routes = Routes(families, matches)
    return Lexicon.assemble(families, {p: matches.get(p) or routes.in_place_of_a_match(*p) for p in every_pair})


def by_vectors(families: Mapping[str, Families], vectors: MappedVectors) -> Lexicon:
    """Nearest neighbours alone, as the published systems have it. A word with no vector gets no row."""
    matches = {}
    for a, b in combinations(families, 2):
        rows, columns = (vectors.spaces[code].any(1) for code in (a, b))
        scores = vectors.nearness(a, b).masked_fill_(~(rows[:, None] & columns), -100)
        rows[0] = columns[0] = True  # the sentence boundary
        joint = _family_table(isolate_boundary(scores), families[a], families[b])
        joint = scale_both(joint, rows.numpy(), columns.numpy())
        joint.eliminate_zeros()
        matches[a, b] = Match(families[a].members @ joint @ families[b].members.T)
    return Lexicon.assemble(families, matches, bigrams=False)


def _share_known(known: sparse.csr_array | None, first: Families) -> float:
    """Of the running words. An edge that rests on a word list is strong, whatever the contexts say."""
    return 0.0 if known is None else float(known.max(1).toarray() @ first.forms.frequencies)


def _family_table(scores: Tensor, first: Families, second: Families) -> sparse.csr_array:
    pairs = best_partners(scores, CANDIDATES)
    values = scores.numpy()[pairs]
    there, back = (
        shared_out(w, values, s.heads.frequencies, TEMPERATURE) for w, s in zip(pairs, (first, second), strict=True)
    )
    return joint_table(pairs, there + back, (len(first.heads), len(second.heads)))


def _either_way(joint: sparse.sparray) -> sparse.csr_array:
    """The mean of P(column | row) and P(row | column)."""
    return sparse.csr_array(conditional(joint) + conditional(joint.T).T) / 2
