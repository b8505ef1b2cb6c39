"""Using a trained model: from Python, over a folder, and as a SavedModel."""
