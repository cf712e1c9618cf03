"""A small agent that needs no API key, instrumented as yours would be."""
