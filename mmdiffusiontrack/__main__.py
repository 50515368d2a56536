from mmdiffusiontrack.cli.main import main

main()
