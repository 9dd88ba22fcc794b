"""Write the synthetic scores of two ticket routers, the second with less noise, beside this file."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

queues = np.array(["account", "billing", "bug", "outage", "question"])
random = np.random.default_rng(0)
truth = random.choice(len(queues), 200, p=[0.15, 0.3, 0.25, 0.05, 0.25])
evidence = 1.8 * np.eye(len(queues))[truth] + random.normal(size=(len(truth), len(queues)))
for name, noise in {"keywords": 1.2, "embeddings": 0.3}.items():
    scores = softmax(evidence + random.normal(0, noise, evidence.shape), axis=1)
    tickets = pd.DataFrame({"ticket": np.arange(len(truth)) + 1001, "queue": queues[truth]})
    tickets[queues] = scores.round(4)
    tickets.to_csv(Path(__file__).with_name(f"{name}.csv"), index=False)
