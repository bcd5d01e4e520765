"""Collections, and the mapping between documents and messages."""
