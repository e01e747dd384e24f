import os
import subprocess
import sys

from tests.support.pipeline import ROOT

WHERE = "import backtrail, backtrail_cli; print(backtrail.__file__, backtrail_cli.__file__)"


def test_the_wheel_runs_the_job_from_another_folder(backtrail, tmp_path):
    site = tmp_path / "site"
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", site, ROOT]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    environment = os.environ | {"PYTHONPATH": str(site)}
    found = subprocess.run([sys.executable, "-c", WHERE], env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert found.stdout.count(str(site)) == 2
    assert backtrail.run("--limit", 1, PYTHONPATH=str(site)).returncode == 0
    assert backtrail.summary()["kept"] == 2


def test_without_an_extra_the_command_says_which_to_install(backtrail, tmp_path):
    (tmp_path / "sqlalchemy.py").write_text("raise ModuleNotFoundError(name='sqlalchemy')")
    done = backtrail.run(PYTHONPATH=str(tmp_path))
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "[pipeline]" in done.stderr
