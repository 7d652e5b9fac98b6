"""Small models that ceras-opt must optimize without changing what they compute."""

from cases import activations, branches, folding, guards, padding, simplify
from cases.suite import CASES

__all__ = ["CASES", "activations", "branches", "folding", "guards", "padding", "simplify"]
