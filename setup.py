"""Puts the configs, tools and model index where mim looks for them. The rest is in pyproject.toml."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
FOR_MIM = ("configs", "tools", "model-index.yml")


class BuildWithMimFiles(build_py):
    def run(self) -> None:
        super().run()
        folder = (ROOT if self.editable_mode else Path(self.build_lib)) / "mmdiffusiontrack/.mim"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for name in FOR_MIM:
            if self.editable_mode:
                (folder / name).symlink_to(Path("../..") / name, (ROOT / name).is_dir())
            elif (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(ROOT / name, folder / name)


setup(cmdclass={"build_py": BuildWithMimFiles})
