"""One servicer for each proto service. A method calls one use case and builds the response."""
