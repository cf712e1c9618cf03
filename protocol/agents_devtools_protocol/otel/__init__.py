"""What OpenTelemetry spans and log records mean, in process or over OTLP."""
