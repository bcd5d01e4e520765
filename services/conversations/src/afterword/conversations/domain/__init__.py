"""Pure rules about conversations: no I/O, clock or scheduler."""
