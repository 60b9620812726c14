"""The entry point: the window, or the `cluster` or `compile` command."""

# The imports are lazy so that signals are handled from the start, and each command loads only what it needs.
import sys
lazy import gc
lazy import io
lazy import logging
lazy from argparse import Namespace
lazy from collections.abc import Sequence
lazy from importlib.machinery import ModuleSpec
lazy from importlib.util import module_from_spec
lazy from pathlib import Path

lazy from modescope.engine.cli.cluster import cluster_file
lazy from modescope.engine.cli.parser import parse_arguments
lazy from modescope.engine.core.termination import discard_output, handle_termination_signals
lazy from modescope.engine.core.version import VERSION
lazy from modescope.engine.warm_up import compile_jit_functions
lazy from modescope.gui.application import run_window

_STATUS_BAD_INPUT = 2
# What a shell reports for a program that SIGINT or SIGPIPE has ended.
_STATUS_INTERRUPTED = 130
_STATUS_BROKEN_PIPE = 141


def main() -> int:
    try:
        if __name__ == "__main__":
            _import_checkout_as_package()
        with handle_termination_signals():
            return run_command(sys.argv[1:])
    except KeyboardInterrupt:
        # Raised before the handlers are installed, or by polars, which catches SIGINT even where it is ignored.
        print("modescope: Interrupted by SIGINT.", file=sys.stderr)
        return _STATUS_INTERRUPTED


def run_command(arguments: Sequence[str]) -> int:
    """Run the command that `arguments` name, report any failure in one line, and return the exit status."""
    try:
        try:
            return _dispatch_command(parse_arguments(arguments))
        finally:
            # argparse leaves the help in the buffer.
            _write_output("")
    except BrokenPipeError:
        return _STATUS_BROKEN_PIPE
    except (ValueError, OSError, MemoryError) as error:
        logging.getLogger("modescope").debug("The command failed", exc_info=True)
        is_memory_error = isinstance(error, MemoryError)
        message = "There is not enough memory. Try --sample, or fewer columns." if is_memory_error else error
        print(f"modescope: {message}", file=sys.stderr)
        return _STATUS_BAD_INPUT


def _dispatch_command(options: Namespace) -> int:
    if options.verbose:
        logging.basicConfig(format="%(relativeCreated)6d ms %(levelname)s %(name)s: %(message)s")
        # Not the root logger: numba's debug output runs to megabytes.
        logging.getLogger("modescope").setLevel(logging.DEBUG)
        logging.getLogger("modescope").info("Modescope %s, Python %s, %s", VERSION, sys.version, sys.platform)
    match options.command:
        case "cluster":
            _write_output("".join(f"{line}\n" for line in cluster_file(options)))
        case "compile":
            compile_jit_functions()
        case _:
            # Loading the libraries makes many objects and no garbage. The window turns collection on again.
            gc.disable()
            return run_window(options.file)
    return 0


def _write_output(text: str) -> None:
    """Write and flush `text` now, while a closed pipe or a full disk can still be reported without a traceback."""
    try:
        # A console or a pipe may have no encoding for σ.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        print(text, end="", flush=True)
    except OSError:
        # Python flushes the buffer again as it exits.
        discard_output(sys.stdout.fileno())
        raise


def _import_checkout_as_package() -> None:
    """Let `python main.py` find `modescope.…` here, whatever this directory is called and whether it is installed."""
    spec = ModuleSpec("modescope", None, is_package=True)
    spec.submodule_search_locations = [str(Path(__file__).resolve().parent)]
    sys.modules["modescope"] = module_from_spec(spec)


if __name__ == "__main__":
    sys.exit(main())
