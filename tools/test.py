"""Test a model from a config. Run with --help for the options."""

from mmdiffusiontrack.cli.tools import test

if __name__ == "__main__":
    test()
