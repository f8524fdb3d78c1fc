from .agreeing import accuracy_on_aggregates as accuracy_on_aggregates
from .agreeing import alpha_krippendorff as alpha_krippendorff
from .certainty import consistency as consistency
from .certainty import uncertainty as uncertainty
