"""What is worked out about model calls: their cost, what fills them, and why a cache missed."""
