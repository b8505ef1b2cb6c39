"""One training step: the `train_step` of each kind of method, and the optimizers."""
