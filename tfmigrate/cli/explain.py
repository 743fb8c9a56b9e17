import click


@click.command()
@click.argument("rule")
def explain(rule: str) -> None:
    """Say what a rule does, why, and when it refuses."""
    from tfmigrate.cli.output import show
    from tfmigrate.transforms.catalog import rule_named

    show(rule_named(rule).page().rstrip("\n"))
