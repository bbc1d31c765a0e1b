"""The command line: arguments in, tables out, and no logic."""
