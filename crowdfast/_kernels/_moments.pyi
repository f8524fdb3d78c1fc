from crowdfast._data.features import Features
from crowdfast._utils.arrays import Floats

def add_moments(
    features: Features, weights: Floats, shift: Floats, sums: Floats, squares: Floats
) -> None: ...
