"""A model of your own: recommend what people take next after the item that a user took last."""

import numpy as np
from scipy.sparse import csr_array


class Transitions:
    def __init__(self, smoothing=0.1):
        self.smoothing = smoothing

    def fit(self, history):
        events, size = history.events(), len(history.items)  # in order of user and time
        same_user = events.users[1:] == events.users[:-1]
        steps = (events.items[:-1][same_user], events.items[1:][same_user])
        self.next = csr_array((np.ones(same_user.sum()), steps), shape=(size, size))
        self.last = events.items[np.append(~same_user, True)]
        self.prior = self.smoothing * history.item_users / history.item_users.max()

    def score(self, users):
        return self.next[self.last[users]].toarray() + self.prior


if __name__ == "__main__":
    import recgate

    recgate.check_model(Transitions)
    print("Transitions conforms.")
