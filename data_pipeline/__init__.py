"""Photos in, batches out: reading, detection, alignment, records and the loader."""
