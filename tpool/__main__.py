"""The command line. Each command is imported only when it is chosen."""

import sys

from . import __version__

_HELP = """\
usage: python -m tpool COMMAND ...
       python -m tpool --version

commands:
  run   run a program with tpool.install() in effect
  tune  find how many workers a task should have

Each takes --help."""


def main() -> None:
    command = sys.argv[1] if len(sys.argv) > 1 else ""
    if command == "run":
        from ._install import command as run

        run.main(sys.argv[2:])
    elif command in ("", "help", "-h", "--help"):
        print(_HELP, file=sys.stdout if command else sys.stderr)
        sys.exit(0 if command else 2)
    elif command in ("-V", "--version"):
        print("tpool", __version__)
    elif command == "tune" or (command.startswith("-") and "tune" in sys.argv):  # options may lead
        from ._tune import command as tune

        tune.main()
    else:
        print(f"tpool: the command must be run or tune, not {command!r}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
