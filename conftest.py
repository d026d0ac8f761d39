pytest_plugins = ["waypost_testing.fixtures"]
