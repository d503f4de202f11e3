"""The command line: one small module a command.

Commands import the library inside their bodies, so that `goblin --help` does not wait for it.
"""

import sys
from collections.abc import Callable

import typer

from goblin.cli.add import add
from goblin.cli.amend import amend
from goblin.cli.ask import ask
from goblin.cli.best import best
from goblin.cli.change import change
from goblin.cli.demo import demo
from goblin.cli.design import design
from goblin.cli.export import export
from goblin.cli.forbid import forbid
from goblin.cli.init import init
from goblin.cli.log import log
from goblin.cli.plate import plate
from goblin.cli.predict import predict
from goblin.cli.replay import replay
from goblin.cli.report import report
from goblin.cli.reproduce import reproduce
from goblin.cli.restrict import restrict
from goblin.cli.retire import retire
from goblin.cli.simulate import simulate
from goblin.cli.status import status
from goblin.cli.tell import tell
from goblin.cli.undo import undo
from goblin.problem.errors import GoblinError

app = typer.Typer(
    help="Find the best pair with the fewest noisy experiments, and know when to stop.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
command: Callable[..., None]
for command in (init, ask, tell, status, best, report, plate, predict):
    app.command()(command)
app.command(context_settings={"ignore_unknown_options": True})(amend)  # so that -3.5 is a value
for command in (undo, add, retire, forbid, restrict):
    app.command()(command)
app.command("set")(change)
for command in (log, export, demo, simulate, replay, reproduce, design):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="goblin")
    except GoblinError as error:
        from goblin.cli.output import note

        note(f"Error: {error}")
        sys.exit(2)
