"""Viewings: joined from players' signals, stored, and measured."""
