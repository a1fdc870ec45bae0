def format_cents(cents: int) -> str:
    """An amount with two decimals and commas between thousands, such as "1,200.50"."""
    raise NotImplementedError
