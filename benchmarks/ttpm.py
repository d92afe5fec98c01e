"""Run gCastle's TTPM on a log of alarms: `python ttpm.py LOG.csv`. It prints its seconds and its links as JSON.

It imports nothing of epimine, so it can run in an environment of its own.
"""

import json
import sys
import time
from pathlib import Path
from types import ModuleType

import castle
import numpy as np
import pandas as pd


def load_ttpm() -> type:
    """Importing `castle.algorithms` would import every method and PyTorch with them, which TTPM does not use."""
    package = ModuleType("castle.algorithms")
    package.__path__ = [str(Path(castle.__file__).with_name("algorithms"))]
    sys.modules[package.__name__] = package
    from castle.algorithms.ttpm import TTPM

    return TTPM


def main(path: str) -> None:
    alarms = pd.read_csv(path).rename(
        columns={"alarm_id": "event", "start_timestamp": "timestamp", "device_id": "node"}
    )
    devices = alarms["node"].max() + 1
    # Each iteration changes one link, so the default of 20 would stop it early. Delays decay over 100 seconds.
    method = load_ttpm()(np.zeros((devices, devices)), delta=0.01, max_hop=0, max_iter=100)
    began = time.perf_counter()
    method.learn(alarms[["event", "timestamp", "node"]])
    seconds = time.perf_counter() - began
    types = np.unique(alarms["event"]).astype(str)
    links = [types[pair].tolist() for pair in np.argwhere(np.asarray(method.causal_matrix)) if pair[0] != pair[1]]
    print(json.dumps({"seconds": seconds, "links": links}))


if __name__ == "__main__":
    main(sys.argv[1])
