"""A file for each format in which a provider takes a request and gives a reply."""
