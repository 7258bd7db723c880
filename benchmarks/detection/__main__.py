"""Delay and false alarms beside river's detectors and re-implementations of other monitors' rules. All simulated.

The methods are described in `independent.py` and `untidy.py`.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.detection import independent, untidy
from benchmarks.detection.peers import MORE_PEERS, PEERS

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("independent", "untidy"))
    # Tygel's constants were chosen on the seed 1.
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--all-peers", action="store_true", help="adds river's EDDM and HDDMs, which take long")
    asked = parser.parse_args()
    peers = PEERS + MORE_PEERS * asked.all_peers
    print("Detectors not marked as river's are re-implementations.\n")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        if asked.only != "untidy":
            independent.run(peers, asked.seed, pool.map)
        if asked.only != "independent":
            untidy.run(peers, asked.seed, pool.map)
