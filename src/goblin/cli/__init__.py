"""The command line: one small module a command.

Commands import the library inside their bodies, so that `goblin --help` does not wait for it.
"""

import sys

import typer

from goblin.cli.demo import demo
from goblin.cli.design import design
from goblin.cli.replay import replay
from goblin.cli.simulate import simulate
from goblin.problem.errors import GoblinError

app = typer.Typer(
    help="Find the best pair with the fewest noisy experiments, and know when to stop.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (demo, simulate, replay, design):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="goblin")
    except GoblinError as error:
        from goblin.cli.output import note

        note(f"Error: {error}")
        sys.exit(2)
