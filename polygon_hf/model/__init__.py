"""The Marian model and the fast code that runs its weights."""
