"""From a dataset to a model: a learner for each kind, validation and intervals."""
