"""Finding faces, aligning them, and their geometry."""
