"""Answer model calls from a recording, or with an injected fault."""
