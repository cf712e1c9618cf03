"""One module for each HTTP library. No other module knows that library's internals."""
