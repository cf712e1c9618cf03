"""Send or write the data elsewhere: files, reports, archives and OTLP."""
