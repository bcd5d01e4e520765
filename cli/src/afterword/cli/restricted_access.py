"""The option with which an owner grants a key or an integration access to restricted statements."""

import click

allow_restricted_option = click.option(
    "--allow-restricted",
    is_flag=True,
    help="Also grant access to restricted statements, such as those about health or money. Secrets stay masked.",
)
