"""Version 2 of a saved classifier: a fit as in `version_2`, with weights among its parameters."""

from crowdfast._components.linear_weights import DiscriminantParameters, LinearParameters
from crowdfast._components.supervisors.sources import Beta, Flip, LogisticNormal
from crowdfast._estimators.saved.fields import Array, Field, OneOf, Optional, Record
from crowdfast._estimators.saved.version_2 import FLAG, NUMBER, fit_of, parameters_of

_WEIGHTS = {
    "coef": Array("outputs", "features"),
    "intercept": Array("outputs"),
    "feature_names": Field(),
}
SUPERVISOR = OneOf(
    Beta=Record(Beta, m=NUMBER, n=NUMBER),
    Flip=Record(Flip, rate=NUMBER),
    LogisticNormal=Record(LogisticNormal, shift=NUMBER, sigma=NUMBER),
)

LINEAR_FIT = fit_of(parameters_of(LinearParameters, **_WEIGHTS))
DISCRIMINANT_FIT = fit_of(
    parameters_of(
        DiscriminantParameters,
        **_WEIGHTS,
        share=NUMBER,
        delta=NUMBER,
        anchored=FLAG,
        supervisor=Optional(SUPERVISOR),
    )
)
