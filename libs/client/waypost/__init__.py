"""Waypost's gRPC contracts and client. Needs only grpcio and protobuf."""
