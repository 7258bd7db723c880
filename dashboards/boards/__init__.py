"""One dashboard in each module, as `board()`."""
