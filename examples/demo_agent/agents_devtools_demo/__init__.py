"""A shop's assistant that needs no API key, instrumented as yours would be. Start at agent.py."""
