import typer

app = typer.Typer()


def catch_up(node) -> None:
    """TODO. Called by waypost import after it stored content."""
