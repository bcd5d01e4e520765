"""One servicer for each proto service. Each method calls one use case."""
