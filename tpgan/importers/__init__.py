"""Readers for weights that other frameworks saved. None of them can run code from a file."""
