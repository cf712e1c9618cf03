"""What fills a model call's input, how it differs from the call before, and why a cache missed."""
