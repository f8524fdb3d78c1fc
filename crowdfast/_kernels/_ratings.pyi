from crowdfast._utils.arrays import Codes, Floats, Offsets

def run(
    offsets: Offsets,
    workers: Codes,
    values: Floats,
    table: Floats,
    dof: float,
    prior_mean: float,
    prior_variance: float,
    own_priors: bool,
    statistics: Floats | None,
    posterior: Floats | None,
) -> float: ...
