"""All learner data: events in from Kafka, gRPC and files; histories and tables out."""
