from crowdfast._utils.arrays import Codes, Floats, Offsets

def attribute(
    counts: Floats,
    starts: Offsets,
    labels: Codes,
    crowd: Floats,
    usual_mix: Floats,
    usual_habit: Floats,
    mix: Floats,
    habit: Floats,
    causes: Floats,
    crowd_counts: Floats,
) -> None: ...
def expect(
    workers: Codes, labels: Codes, crowd: Floats, mix: Floats, habit: Floats, out: Floats
) -> None: ...
