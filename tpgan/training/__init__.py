"""One loop, and one `train_step` subclass per method."""
