"""Pure rules over items: no I/O and no clock."""
