"""The built-in path: a grammar of spoken English. Words become clauses, and clauses become facts and tasks."""
