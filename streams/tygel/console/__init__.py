"""The read-only console, rendered on the server."""
