"""Generates the loops that run a plan: one over each stage's records, and one for each fold."""

from .folds import fold_loop
from .stage import StageLoop, stage_loop

__all__ = ["StageLoop", "fold_loop", "stage_loop"]
