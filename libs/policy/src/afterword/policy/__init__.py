"""Product rules that every service applies in the same way."""
