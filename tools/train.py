"""Train a model from a config. Run with --help for the options."""

from mmdiffusiontrack.cli.tools import train

if __name__ == "__main__":
    train()
