from .by_task import read_features as read_features
from .by_task import read_soft_labels as read_soft_labels
from .by_task import shared_tasks as shared_tasks
from .gold_tables import read_gold as read_gold
