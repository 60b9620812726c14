"""The parser of the command line, with a subparser for each command."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from modescope.engine.core.version import VERSION
lazy from modescope.engine.cli.options import add_cluster_options

_DEFAULT_COMMAND = "open"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message[:1].upper()}{message[1:]}. See {self.prog} --help.")


def parse_arguments(arguments: Sequence[str]) -> Namespace:
    """Parse the arguments that follow the program's name.

    Raises ValueError for bad usage, and SystemExit after printing the help or the version.
    """
    parser, subparsers = _build_parsers()
    command = _find_first_positional(arguments)
    if command == "cluster":
        # Their choices come from the engine, whose import would make every other `--help` slow.
        add_cluster_options(subparsers[command])
    elif command is not None and command not in subparsers:
        # argparse has no default subparser.
        arguments = [_DEFAULT_COMMAND, *arguments]
    defaults = Namespace(command=_DEFAULT_COMMAND, file=None, verbose=False)
    options, unrecognized = parser.parse_known_args(arguments, defaults)
    if unrecognized:
        # `parse_args` would point to the help of the program, not of the command.
        subparsers[options.command].error(f"unrecognized arguments: {' '.join(unrecognized)}")
    return options


def _find_first_positional(arguments: Sequence[str]) -> str | None:
    parser = _Parser(add_help=False)
    parser.add_argument("first", nargs="?")
    first: str | None = parser.parse_known_args(arguments)[0].first
    return first


def _build_parsers() -> tuple[ArgumentParser, dict[str, _Parser]]:
    """Return the program's parser, and the subparser of each command."""
    common = _Parser(add_help=False)
    common.add_argument("--version", action="version", version=f"modescope {VERSION}")
    # With a default, the subparser would overwrite a `--verbose` that precedes the command.
    common.add_argument("--verbose", action="store_true", default=SUPPRESS, help="log each step to standard error")
    parser = _Parser(
        prog="modescope",
        usage="%(prog)s [options] [FILE]\n       %(prog)s COMMAND [options]",
        description="Kernel density estimation, mean shift and support vector clustering, live.",
        epilog="`modescope COMMAND --help` lists a command's options.",
        parents=[common],
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", prog=parser.prog)
    for name, summary in (
        (_DEFAULT_COMMAND, "open the window, with FILE if it is given (the default)"),
        ("cluster", "cluster the rows of a file, with no window"),
        ("compile", "compile the inner loops now, instead of on first use"),
    ):
        description = f"{summary[0].upper()}{summary[1:]}."
        commands.add_parser(name, help=summary, description=description, parents=[common], allow_abbrev=False)
    window = commands.choices[_DEFAULT_COMMAND]
    window.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a data or project file")
    return parser, commands.choices
