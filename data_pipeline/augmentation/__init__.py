"""Optional changes to training samples. Neither paper uses any."""
