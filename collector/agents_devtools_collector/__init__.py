"""The collector. Its public surface is the command line, the routes and the SQL views."""
