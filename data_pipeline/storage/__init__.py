"""Files that we write or download."""
