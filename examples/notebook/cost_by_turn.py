"""Plots how the cost of each session grew, turn by turn: python cost_by_turn.py TRACE OUT.png"""

import sys

import agenttrace
from matplotlib import pyplot

turns = agenttrace.turns(sys.argv[1], quiet=True).to_pandas()
for run, of_run in turns.groupby("run"):
    pyplot.plot(of_run["cost_usd"].cumsum().to_numpy(), label=run[:8])
pyplot.xlabel("turn")
pyplot.ylabel("US dollars so far")
pyplot.legend(title="session")
pyplot.savefig(sys.argv[2])
