"""How memory and tasks keep their derived data consistent with conversations."""
