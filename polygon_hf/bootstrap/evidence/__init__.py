"""One file for each source of evidence that two words translate each other."""
