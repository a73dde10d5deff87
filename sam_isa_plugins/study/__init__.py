"""Variants by seeds, to a table: read the study, check and plan its runs, run them, and summarise the scores."""

from .definition import Study, read_study
from .plan import Run, plan_runs
from .results import summarise
from .running import run_study
from .steps import Launch

__all__ = ["Launch", "Run", "Study", "plan_runs", "read_study", "run_study", "summarise"]
