"""The `tygel` command. Modules here import the engine inside their functions, so that `--help` is quick."""
