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
        ("lib/report/html/new.cpp", '#include "../../pipeline/job.hpp"', "report may not include"),
        ("passes/new.cpp", '#include "pipeline/job.hpp"', "passes may not include pipeline/"),
        ("lib/metrics/new.cpp", '#include "ir/graph.hpp"', "metrics may not include ir/"),
        ("lib/learn/new.cpp", '#include "quant/ranges.hpp"', "learn may not include quant/"),
        ("lib/target/new.cpp", '#include "schedule/chain.hpp"', "target may not include sched"),
        ("lib/pipeline/new.cpp", '#include "tool/flags.hpp"', "pipeline may not include tool/"),
        pytest.param("passes/new.cpp", 'node.is("Conv");' * 151, "by name", id="names"),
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
