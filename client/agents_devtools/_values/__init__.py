"""Copy the program's values into JSON, safely and in bounded time."""
