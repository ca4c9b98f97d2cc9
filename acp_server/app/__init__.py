"""Opens sessions, and assembles each from the features."""
