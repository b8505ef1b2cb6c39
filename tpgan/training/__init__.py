"""The training loop, with its devices, checks, validation and summaries."""
