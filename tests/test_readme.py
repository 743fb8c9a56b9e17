import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()


def block(language):
    return re.search(rf"(?ms)^```{language}\n(.*?)^```", README)[1]


def test_the_diff_is_what_the_library_example_prints(capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    exec(block("python"))
    assert block("diff") in capsys.readouterr().out


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_wheel_works_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert "tfmigrate/py.typed" in wheel.namelist()
    command = [sys.executable, "-m", "tfmigrate", "explain", "queue-pipeline"]
    explained = subprocess.run(command, cwd=tmp_path / "site", capture_output=True, text=True, check=True)
    assert "When it refuses" in explained.stdout
