from .newton import gradient_hessian as gradient_hessian
from .vote_likelihoods import log_ab as log_ab
from .vote_likelihoods import psi_phi as psi_phi
