"""Weighs all the evidence into a lexicon."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations

from scipy import sparse
from torch import Tensor

from polygon_hf.bootstrap.evidence.base import Evidence, Pair
from polygon_hf.bootstrap.evidence.contexts import Contexts, profiles
from polygon_hf.bootstrap.evidence.vectors import MappedVectors
from polygon_hf.bootstrap.families import Families
from polygon_hf.bootstrap.forms import FormMatcher, best_partners, joint_table, shared_out
from polygon_hf.bootstrap.lexicon import CANDIDATES, Lexicon, Match
from polygon_hf.bootstrap.matching import Matcher, Matching, isolate_boundary
from polygon_hf.bootstrap.tables import conditional

TEMPERATURE = 0.06
KNOWN = 1.0  # bonus for two families that a word list or parallel text links
TRIANGLE = 0.3  # and for two on which the routes through other languages agree
ROUTES = 3


def known_pairs(sources: Sequence[Evidence], a: str, b: str) -> sparse.csr_array | None:
    """[forms, forms]: the surest word of any source on each pair."""
    tables = [table for source in sources if (table := source.known_pairs(a, b)) is not None]
    return reduce(sparse.csr_array.maximum, tables) if tables else None


def by_counts(families: Mapping[str, Families], sources: Sequence[Evidence], seed: int, triangles: bool) -> Lexicon:
    """With `triangles`, each pair is first matched alone, and then with the evidence of routes through the others."""
    pairs = list(combinations(families, 2))
    known = {pair: known_pairs(sources, *pair) for pair in pairs}
    contexts = {code: profiles(side.heads) for code, side in families.items()}

    def match(a: str, b: str, via: sparse.csr_array | None = None) -> Matching:
        matcher = Matcher(families[a].heads, families[b].heads, (Contexts(contexts[a]), Contexts(contexts[b])))
        for source in sources:
            if (similarities := source.similarities(a, b)) is not None:
                matcher.add(similarities)
        if known[a, b] is not None:
            matcher.favour((families[a].members.T @ known[a, b] @ families[b].members).minimum(1), KNOWN)
        if via is not None:
            matcher.favour(via, TRIANGLE)
        return matcher.match(seed)

    tables: dict[Pair, sparse.csr_array] = {}
    strength: dict[frozenset[str], float] = {}
    for a, b in pairs if triangles and len(families) > 2 else ():
        alone = match(a, b)
        strength[frozenset((a, b))] = max(alone.strength, _share_known(known[a, b], families[a]))
        joint = _family_table(alone.scores, families[a], families[b])
        tables[a, b], tables[b, a] = conditional(joint), conditional(joint.T)
    matches = {}
    for a, b in pairs:
        matching = match(a, b, _by_way_of_others(a, b, tables, strength) if tables else None)
        matches[a, b] = FormMatcher(families[a], families[b], matching).match(known[a, b])
    return Lexicon.assemble(families, matches)


def by_vectors(families: Mapping[str, Families], vectors: MappedVectors) -> Lexicon:
    """Nearest neighbours alone, as the published systems have it."""
    matches = {}
    for a, b in combinations(families, 2):
        joint = _family_table(isolate_boundary(vectors.nearness(a, b)), families[a], families[b])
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


def _by_way_of_others(
    a: str, b: str, tables: Mapping[Pair, sparse.csr_array], strength: Mapping[frozenset[str], float]
) -> sparse.csr_array:
    """Mean P(b | a) and P(a | b) along the best routes. A route counts by its weaker leg, against the direct one."""
    others = [c for source, c in tables if source == a and c != b]
    weaker_leg = {c: min(strength[frozenset((a, c))], strength[frozenset((c, b))]) for c in others}
    routes = sorted(others, key=weaker_leg.__getitem__, reverse=True)[:ROUTES]
    direct = max(strength[frozenset((a, b))], 1e-6)
    total = sparse.csr_array(tables[a, b].shape)
    for c in routes:
        there, back = tables[a, c] @ tables[c, b], tables[b, c] @ tables[c, a]
        trust = min(weaker_leg[c] / direct, 1.2) ** 4
        total = total + (there + back.T) * trust
    return sparse.csr_array(total / (2 * len(routes)))
