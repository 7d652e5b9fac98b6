"""Fails if a layer includes a header of one that it does not use. Usage: layers.py [ROOT]

Linking does not show it, since inline code and templates need no symbol. It also fails if too many
places test an operator by its name, and not by the facts that the operator states.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYER = re.compile(r"^ceras_layer\((\w+)(?: FOLDER (\S+))?(?: USES ([a-z ]+))?", re.MULTILINE)
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)', re.MULTILINE)
NAME_TEST = re.compile(r'\b(?:is|isStandard)\("|\bproducerOf\([^"\n;]*, "')
MOST_NAME_TESTS = 150


def violations(root: Path) -> Iterator[str]:
    lib = root / "lib"
    folders = {"include": root / "include"}
    allowed = {"include": {"include"}}
    for name, folder, uses in LAYER.findall((lib / "CMakeLists.txt").read_text()):
        folders[name] = (lib / (folder or name)).resolve()
        allowed[name] = {name}.union(*(allowed[used] for used in uses.split()))
        if name != "kernels":  # They are copied into generated projects, which have nothing else.
            allowed[name].add("include")
    for path in sorted(path for folder in lib.iterdir() for path in folder.glob("*.[ch]pp")):
        if path.parent not in folders.values():
            yield f"{path.relative_to(root)} is in no layer"
    name_tests = 0
    for name, folder in folders.items():
        for path in sorted(folder.rglob("*.[ch]pp")):
            name_tests += len(NAME_TEST.findall(path.read_text()))
            for header in INCLUDE.findall(path.read_text()):
                places = (
                    (base / header).resolve() for base in (path.parent, lib, root / "include")
                )
                found = next((place for place in places if place.is_file()), None)
                for other in folders.keys() - allowed[name]:
                    if found and found.is_relative_to(folders[other]):
                        yield f"{path.relative_to(root)}: {name} may not include {header}"
    if name_tests > MOST_NAME_TESTS:
        yield f"{name_tests} tests of an operator by name are more than {MOST_NAME_TESTS}"


if __name__ == "__main__":
    top = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]
    sys.exit("\n".join(violations(top.resolve())) or 0)
