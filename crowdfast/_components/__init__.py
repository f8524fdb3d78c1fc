"""The parts that estimators compose: annotator models, class priors and supervisors."""
