"""The base of every error whose message is written for the user."""


class TygelError(Exception):
    """Something the user can act on. The message names the cause and never quotes event text or a secret."""
