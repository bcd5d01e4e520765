import asyncio
import importlib

import click

BENCHMARK_NAMES = ["cloud", "embedded", "sweep", "load", "startup"]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(BENCHMARK_NAMES))
def main(names):
    """Run the named benchmarks; by default `cloud` and `embedded`, which compare Afterword with its baselines."""
    for name in names or BENCHMARK_NAMES[:2]:
        asyncio.run(importlib.import_module(f"bench.{name}").run_benchmark())


if __name__ == "__main__":
    main()
