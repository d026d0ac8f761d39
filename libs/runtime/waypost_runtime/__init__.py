"""What every service runs on: settings, channels, the server, logs and metrics."""
