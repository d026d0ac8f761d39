"""Writes a generated school, for the demo, tests and load. Nothing in it was observed."""

from waypost_school.school import write_school

__all__ = ["write_school"]
