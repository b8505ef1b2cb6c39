"""Trains the network that finds landmarks. The detector that runs it is in `data_pipeline`."""
