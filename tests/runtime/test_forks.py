import subprocess
import sys

PROGRAM = """
import multiprocessing, epimine
table = {"time": [1, 2], "event": ["A", "B"]}
log = epimine.read(table)

def attempt(name):
    try:
        epimine.read(table) if name == "read" else epimine.mine(log, window=5)
    except epimine.EpimineError as error:
        return str(error)

with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map(attempt, ["read", "mine"]), sep="\\n")
"""


def test_a_forked_child_is_told_to_spawn():
    answers = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True, timeout=300).splitlines()
    assert ["get_context('spawn')" in answer for answer in answers] == [True, True]
