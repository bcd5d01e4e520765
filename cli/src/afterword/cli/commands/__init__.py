"""One module for each subcommand, each defining a click command of the same name."""
