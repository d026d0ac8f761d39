"""Courses, their videos, questions and objectives."""
