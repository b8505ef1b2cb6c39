"""Training pairs of whole heads, with their mattes and true flow, for --method=head."""
