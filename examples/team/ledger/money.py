def parse_cents(amount: str) -> int:
    """The exact number of cents in an amount such as "12.50" or "800"."""
    raise NotImplementedError
