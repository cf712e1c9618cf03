"""Parse a model call from its HTTP request and response. The client and the tap both use this."""
