"""OpenTelemetry traces and logs."""
