"""The best entries among many objects, without scoring them all.

Objects are scored in order of an upper bound on their priority, until none that is left could enter
the list. So the answer is exact, and a repeated ranking costs little more than its entries.
"""

from collections.abc import Collection

import numpy as np

from broker.services.followup.entries import Scored
from broker.services.followup.ranking_request import RankingRequest
from broker.services.followup.upper_bounds import upper_bounds_for
from schemas.followup import Entry, Observation

LARGEST_BATCH = 1024

Taken = Collection[tuple[str, Observation]]


def rank(
    ranking: RankingRequest, limit: int, taken: Taken = (), *, live: bool = False
) -> list[Entry]:
    """The entries of highest priority, but for those `taken`.

    Parameters
    ----------
    live
        The question's time is the clock's, so that the next such question will be later.
    """
    upper_bounds = upper_bounds_for(ranking, live)
    best: list[tuple[float, tuple[str, Observation], int, Scored]] = []
    with upper_bounds.lock:
        upper_bounds.refresh(ranking)
        ids = list(upper_bounds.by_object)
        heights = np.fromiter(upper_bounds.by_object.values(), float, len(ids))
        order = np.argsort(-heights)
        done, least = 0, 0.0
        while True:
            batch = order[done : done + min(max(limit, done // 2), LARGEST_BATCH)]
            batch = batch[heights[batch] >= least]
            if not len(batch):
                break
            # Verdicts and annotations change without a revision, so no bound may rest on them.
            asked = ranking.admitted([ids[i] for i in batch.tolist()])
            for scored in upper_bounds.score_candidates(ranking, asked, least):
                high = np.flatnonzero((scored.priorities >= least) & (scored.priorities > 0))
                priorities = scored.priorities[high].tolist()
                found = zip(high.tolist(), priorities, scored.subjects(high), strict=True)
                best += [
                    (-priority, subject, index, scored)
                    for index, priority, subject in found
                    if subject not in taken
                ]
            best = sorted(best, key=lambda one: one[:2])[:limit]
            done, least = done + len(batch), -best[-1][0] if len(best) == limit else 0.0
    return [scored.entry(index) for _, _, index, scored in best]
