"""Times each of our paths beside its baseline."""
