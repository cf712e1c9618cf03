"""Translate what the JavaScript client sends to `/wire`: the bytes of its model calls."""
