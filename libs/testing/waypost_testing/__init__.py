"""Fixtures for the tests: nodes, and real PostgreSQL and Kafka servers."""
