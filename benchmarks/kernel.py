"""Exact scoring of every pair on one core: the compiled kernel against the torch module.

python benchmarks/kernel.py HOME
"""

import sys
import time

import numpy as np
import torch

from mlam.commands.training_data import read_training_data
from mlam.model.network import Network
from mlam.ranking.pair_scores import compute_gated_towers
from mlam.ranking.scorer import Scorer
from mlam.ranking.user_batch import UserBatch
from mlam.settings import load_settings
from mlam.storage.registry import load_registered
from mlam.storage.store import Store

USERS, TORCH_PAIRS = 256, 100_000


@torch.inference_mode()
def main(home: str) -> None:
    torch.set_num_threads(1)
    store = Store(load_settings(home))
    data, model = read_training_data(store), load_registered(store.settings).model
    scorer, network = (
        Scorer.from_model(model, data.context.parsed_catalog),
        Network.from_weights(model.network),
    )
    user_batch = UserBatch.from_interactions(scorer, data.interactions.take(np.arange(USERS)))
    users, movies = np.divmod(
        np.arange(USERS * len(data.context.parsed_catalog)), len(data.context.parsed_catalog)
    )
    compute_gated_towers(scorer, user_batch, users[:1], movies[:1])
    start_time = time.perf_counter()
    parts = compute_gated_towers(scorer, user_batch, users, movies).parts
    kernel_rate = len(users) / (time.perf_counter() - start_time)
    print(f"Kernel: {kernel_rate / 1e6:.2f} million pairs/s")
    filters, content = torch.from_numpy(user_batch.filters), scorer.catalog.content
    for size in (64, 128, 256, 1024):
        batches = np.array_split(np.arange(TORCH_PAIRS), TORCH_PAIRS // size)
        inputs = [(content.take(movies[rows]), filters[users[rows]]) for rows in batches]
        start_time = time.perf_counter()
        scores = torch.cat([network(*batch) for batch in inputs]).numpy()
        module_rate = TORCH_PAIRS / (time.perf_counter() - start_time)
        error = abs(
            scores * scorer.movie_gates[movies[:TORCH_PAIRS], :3] - parts[:TORCH_PAIRS]
        ).max()
        print(
            f"Module, batches of {size}: {module_rate / 1e6:.3f} million pairs/s; the kernel is "
            f"{kernel_rate / module_rate:.1f} times faster, and within {error:.0e}"
        )


if __name__ == "__main__":
    main(sys.argv[1])
