"""ceras-opt and ceras-explore from Python. It runs the programs, which docs/ describes."""

from ceras_opt._explore import Exploration, explore
from ceras_opt._optimize import Error, Report, optimize

__all__ = ["Error", "Exploration", "Report", "explore", "optimize"]
