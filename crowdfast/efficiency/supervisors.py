"""The sources of labels, under their public module."""

from crowdfast._components.supervisors.panel import Panel as Panel
from crowdfast._components.supervisors.sources import Beta as Beta
from crowdfast._components.supervisors.sources import Flip as Flip
from crowdfast._components.supervisors.sources import LogisticNormal as LogisticNormal
from crowdfast._components.supervisors.sources import Perfect as Perfect
from crowdfast._components.supervisors.sources import Supervisor as Supervisor
from crowdfast._components.supervisors.sources import Unsupervised as Unsupervised
