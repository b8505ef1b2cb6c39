"""Prepared data: building it, its index, and the tf.data loader."""
