"""A promoted model, refitted on the whole log, as the lists that it will serve."""

from dataclasses import dataclass, replace

import numpy as np

from recgate.errors import ModelError
from recgate.models.recipe import Recipe
from recgate.night.answers import Ranker
from recgate.ranking import rank
from recgate.ranking.forms import by_count
from recgate.split.past import Past
from recgate.values.arrays import Ints
from recgate.values.ids import Ids


@dataclass(frozen=True)
class Serving:
    users: Ids
    items: Ids
    lists: Ints
    """One row a user, and a last one for anyone else."""


def refit(recipe: Recipe, past: Past, k: int) -> Serving:
    """A user whom the model does not answer gets the most popular items that they may be offered."""
    history = past.everyone
    users = np.arange(len(history.users))
    lists = Ranker.fit(recipe, past).lists(users, past.offer, k)
    unanswered = users[lists[:, 0] < 0]
    if len(unanswered) == len(users):
        raise ModelError("It has no list for any user. Check the ids in its newest snapshot.")
    lists[unanswered] = past.popular(unanswered, k)
    stranger = rank(by_count(history.item_users, 1), users[:1], replace(past.offer, seen=None, eligible=None), k)
    return Serving(history.users, history.items, np.vstack([lists, stranger]))
