"""The built-in themes, one TOML palette a file; installed as pmutop.themes."""
