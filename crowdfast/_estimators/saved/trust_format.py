"""Version 2 of the trust in another model's probabilities."""

from crowdfast._components.trust import Trust
from crowdfast._estimators.saved.fields import Array, Record, Scalar

TRUST = Record(
    Trust,
    floors=Array("floors", low=1e-300),
    slopes=Array("floors", low=0),
    offsets=Array("classes"),
    worth=Scalar(float),
    halving=Scalar(float),
    least=Scalar(float),
)
