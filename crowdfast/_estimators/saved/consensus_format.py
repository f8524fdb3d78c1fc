"""Version 2 of a saved `Consensus`, and its parameters from a version 1 file."""

from typing import Any

from crowdfast._components.consensus.parameters import ConsensusParameters, Profiled
from crowdfast._components.consensus.state import Tuned
from crowdfast._engine.model import Parameters
from crowdfast._engine.statistics import Statistics
from crowdfast._estimators.saved.fields import Field, Record
from crowdfast._estimators.saved.version_2 import STATISTICS, fit_of, parameters_of

_TUNED = Record(Tuned, **STATISTICS.fields, by_worker=Field(), overall=Field())
CONSENSUS_FIT = fit_of(parameters_of(ConsensusParameters, Record(Profiled, tuned=_TUNED)))


def migrate(statistics: Statistics, old: dict[str, Any]) -> Parameters:
    """Return the parameters for a version 1 file's counts. `old` has its other values."""
    return ConsensusParameters.tuned(Tuned.of(statistics, old["by_worker"], old["overall"]))
