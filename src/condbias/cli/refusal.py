"""How any step stops the command."""


class Refusal(Exception):
    """The command cannot do what was asked. The message gives the cause and the remedy."""
