"""Runs `tfmigrate verify` on two versions of a program."""

import json
import os
from dataclasses import dataclass
from textwrap import dedent
from unittest import mock

from click.testing import CliRunner

from tests.runtimes import write_files
from tfmigrate.cli import main


@dataclass
class Verified:
    exit_code: int
    report: dict

    def pipeline(self, name):
        """The one pipeline that has a component of this name."""
        (found,) = [
            pipeline
            for pipeline in self.report["pipelines"]
            if any(name in component["name"] for component in (pipeline["before"] or {}).get("components", ()))
        ]
        return found

    @property
    def verdicts(self):
        return [pipeline["verdict"] for pipeline in self.report["pipelines"]]

    @property
    def error(self):
        (error,) = self.report["errors"]
        return f"{error['side']}: {error['message']}\n{error['output']}"


def write_project(folder, files):
    files = files if isinstance(files, dict) else {"main.py": files}
    write_files(folder, {name: code if isinstance(code, bytes) else dedent(code) for name, code in files.items()})
    return folder


def invoke(folder, *arguments):
    here = os.getcwd()
    os.chdir(folder)
    try:
        with mock.patch("tfmigrate.verify.comparison._TIMING_SECONDS", 0.02):
            return CliRunner().invoke(main, ["verify", *map(str, arguments)], catch_exceptions=False)
    finally:
        os.chdir(here)


def verify(folder, *arguments):
    result = invoke(folder, "--format", "json", *arguments)
    return Verified(result.exit_code, json.loads(result.stdout))


def verify_versions(scratch, before, after, python, *options):
    old, new = write_project(scratch / "old", before), write_project(scratch / "new", after)
    return verify(new, "--before", old, *options, "--", python, "main.py")
