"""Check that includes and imports go one way: a file uses only its own layer and lower ones.

python .ci/check_layers.py [root]
"""

import ast
import os
import re
import sys
from pathlib import Path

# Lowest first. Each is a folder or a file.
CORE = ["sys", "task.h", "queue", "sync", "policy", "pool", "tpool.h"]
BINDING = ["support", "future", "pool", "stdlib", "map", "asyncio", "inspect"]
BINDING += ["host.h", "host.c", "submitter.c", "module.c"]
# The extension is below all of these, and the package's top-level modules are above them.
PACKAGE = ["_support", "_futures", "_compat", "_inspect", "_pool", "_tune", "_install"]

C_LAYERS = [f"core/{name}" for name in CORE] + [f"python/{name}" for name in BINDING]
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])(.+?)[">]')


def c_layer(path):
    return "/".join(path.split("/")[:2])


def include_fault(source, header, is_quoted):
    """Return what is wrong with this include, or None. Paths are relative to csrc/."""
    if source.startswith("core/") and Path(header).name == "Python.h":
        return "the core does not depend on Python"
    if not is_quoted and not header.startswith(("core/", "python/")):
        return None
    if c_layer(header) not in C_LAYERS or os.path.normpath(header) != header:
        return "it is not a path from csrc/ into a layer"
    if source.startswith("python/") and header.startswith("core/") and header != "core/tpool.h":
        return "the binding includes only core/tpool.h from the core"
    if C_LAYERS.index(c_layer(header)) > C_LAYERS.index(c_layer(source)):
        return f"it is above {c_layer(source)}"
    return None


def c_faults(csrc):
    for path in sorted(csrc.rglob("*.[ch]")):
        source = path.relative_to(csrc).as_posix()
        if c_layer(source) not in C_LAYERS:
            yield f"csrc/{source}: is in no layer"
            continue
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            match = INCLUDE.match(line)
            if match and (fault := include_fault(source, match[2], match[1] == '"')):
                yield f"csrc/{source}:{number}: includes {match[2]}, but {fault}"


def run_time_imports(node):
    """Yield the import statements, except those under `if TYPE_CHECKING`."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    is_for_types = isinstance(node, ast.If) and (
        ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING")
    )
    for child in node.orelse if is_for_types else ast.iter_child_nodes(node):
        yield from run_time_imports(child)


def imported_names(statement, package):
    """Return each absolute name that the statement imports, as a list of its parts."""
    if isinstance(statement, ast.Import):
        return [alias.name.split(".") for alias in statement.names]
    base = package[: len(package) + 1 - statement.level] if statement.level else []
    module = statement.module.split(".") if statement.module else []
    return [[*base, *module, alias.name] for alias in statement.names]


def python_rank(parts):
    order = ["_core", *PACKAGE]
    return order.index(parts[1]) if len(parts) > 1 and parts[1] in order else len(order)


def python_faults(root):
    for path in sorted((root / "tpool").rglob("*.py")):
        source = path.relative_to(root)
        if len(source.parts) > 2 and source.parts[1] not in PACKAGE:
            yield f"{source}: is in no layer"
            continue
        for statement in run_time_imports(ast.parse(path.read_bytes())):
            for name in imported_names(statement, source.parts[:-1]):
                if name[0] == "tpool" and python_rank(name) > python_rank(source.parts):
                    where = f"{source}:{statement.lineno}"
                    yield f"{where}: imports {'.'.join(name)}, but it is above {source.parts[1]}"


def main():
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    faults = [*c_faults(root / "csrc"), *python_faults(root)]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
