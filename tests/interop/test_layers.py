"""The check that keeps each layer to the headers of those below it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from judge import ROOT


@pytest.mark.parametrize(
    ("source", "line", "complaint"),
    [
        ("lib/verify/new.hpp", '#include "ir/graph.hpp"', ""),
        ("lib/ir/new.hpp", '#include "ops/infer.hpp"', "ir may not include ops/infer.hpp"),
        ("lib/eval/new.cpp", "#include <runtime/session.hpp>", "eval may not include runtime/"),
        ("lib/report/html/new.cpp", '#include "../../tool/job.hpp"', "report may not include"),
        ("passes/new.cpp", '#include "target/target.hpp"', "passes may not include target/"),
        ("lib/kernels/new.cpp", '#include "ceras/error.hpp"', "kernels may not include"),
        ("include/ceras/new.hpp", '#include "ir/graph.hpp"', "include may not include"),
        ("lib/extra/new.cpp", "", "is in no layer"),
    ],
)
def test_include(source, line, complaint):
    for folder in ("include", "lib", "passes"):
        shutil.copytree(ROOT / folder, folder)
    Path(source).parent.mkdir(exist_ok=True)
    Path(source).write_text(line)
    command = [sys.executable, ROOT / "scripts/layers.py", "."]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == bool(complaint)
    assert complaint in done.stderr
