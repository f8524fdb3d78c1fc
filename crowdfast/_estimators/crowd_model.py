"""What aggregators and crowd classifiers share: the fitted attributes of a `FitResult`."""

from __future__ import annotations

import pandas as pd

from crowdfast._diagnostics import worker_errors
from crowdfast._engine.result import FitResult
from crowdfast._estimators.estimator import Iterated


class CrowdModel(Iterated[FitResult]):
    """An estimator with an annotator model."""

    n_threads: int | None

    @property
    def log_likelihood_(self) -> float:
        """The log-likelihood of the last fit's tasks, without priors."""
        return self.result_.convergence.log_likelihood

    @property
    def priors_(self) -> pd.Series:
        """Each class's prevalence."""
        return pd.Series(
            self.result_.parameters.prevalence, self.result_.classes, name="prior", copy=True
        )

    @property
    def errors_(self) -> pd.DataFrame:
        """P(label given | true class), indexed by worker and label, with a column a class.

        Labels that a worker never gave are left out if the model is not smoothed, or if listing
        them would take more than 20 million entries.
        """
        return self.result_.once(worker_errors.errors)

    @property
    def skills_(self) -> pd.Series:
        """The expected share of each worker's votes that are right, smoothed like the model."""
        return self.result_.once(worker_errors.skills)


class Followers(CrowdModel):
    """The results of an estimator whose workers may copy one another."""

    @property
    def leaders_(self) -> pd.Series:
        """Each follower's leader. Where it was learned, the two may well be the other way round."""
        return self.follower_table()["leader"]

    @property
    def copy_rates_(self) -> pd.Series:
        """How often each follower copies, on tasks that their leader answered."""
        return self.follower_table()["copy_rate"]

    @property
    def alone_errors_(self) -> pd.DataFrame:
        """Like `errors_`, for the answers that each worker gives when not copying."""
        return self.result_.once(worker_errors.alone_errors)

    def follower_table(self) -> pd.DataFrame:
        """Return each follower's leader, copy rate and shared tasks, and how often they agree.

        Returns
        -------
        DataFrame
            A row a follower. `direction` is "given", or "uncertain" where the model chose who
            leads: votes show that two workers are tied far better than who copies whom.
        """
        return worker_errors.follower_table(self.result_)
