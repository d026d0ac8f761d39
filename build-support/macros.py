# ruff: noqa: F821 (Pants supplies the target types.)


def waypost_package(name, dependencies=(), test_dependencies=()):
    """The targets of a folder that holds the package `name` and its tests/. New files need no new target."""
    # Alembic loads these by path, so no import leads to them.
    migrations = [f"{name}/migrations/**/*.py", f"{name}/env.py"]
    python_sources(name="migrations", sources=migrations)
    resources(name="data", sources=[f"{name}/**/*", "!**/*.py", "!**/*.pyi"])
    python_sources(
        sources=[f"{name}/**/*.py", *(f"!{pattern}" for pattern in migrations)],
        overrides={f"{name}/__init__.py": {"dependencies": [":migrations", ":data", *dependencies]}},
    )
    # Tests also start the package as a program, which no import shows.
    waypost_tests("tests/", [f"//{build_file_dir()}", *test_dependencies])


def waypost_tests(folder, dependencies):
    """The tests below `folder` and the files beside them. They share one pytest process."""
    python_test_utils(name="test-support", sources=[f"{folder}**/*.py", "!**/test_*.py"])
    resources(name="test-data", sources=[f"{folder}**/*", "!**/*.py", "!BUILD"])
    python_tests(
        name="test-files",
        sources=[f"{folder}**/test_*.py"],
        dependencies=[":test-support", ":test-data", *dependencies],
        batch_compatibility_tag=str(build_file_dir()),
    )


def waypost_program(name, package):
    pex_binary(name=name, entry_point=f"{package}/__main__.py", execution_mode="venv")
