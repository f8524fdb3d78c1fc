from crowdfast._data.features import Features
from crowdfast._utils.arrays import Floats

def add_moments(features: Features, shift: Floats, sums: Floats, squares: Floats) -> None: ...
