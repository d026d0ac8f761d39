"""The cognitive level of objectives and questions, and of whole courses."""
