from crowdfast._utils.arrays import Floats

def run(
    rows: object,
    features: object,
    logits: Floats | None,
    slopes: Floats,
    prior: Floats,
    table: Floats,
    posterior: Floats | None,
) -> tuple[float, Floats, Floats, Floats]: ...
def outer_products(features: object, weights: Floats | None, origin: Floats) -> Floats: ...
