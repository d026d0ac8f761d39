"""The `waypost` command: mounts the services' commands and runs sequences across them."""
