"""The arithmetic of a small shop."""


def parse_quantity(text: str) -> int:
    return int(text)


def format_price(dollars: float) -> str:
    return f"${dollars}"


def discounted(price: float, discount: float) -> float:
    return price - discount


def describe_count(count: int) -> str:
    return f"{count} items"
