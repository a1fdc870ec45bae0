"""Stands in for an agent: it finds its ticket by the function that the prompt names, and adds a test."""

import sys
from pathlib import Path

# For each function: the old code, the new code, and what the test expects.
FIXES = {
    "parse_quantity": ("int(text)", 'int(text.strip().removesuffix("x"))', "('3 x'), 3"),
    "format_price": ("{dollars}", "{dollars:.2f}", "(5), '$5.00'"),
    "discounted": ("price - discount", "max(price - discount, 0)", "(5, 8), 0"),
    "describe_count": ('items"', 'item" + "s" * (count != 1)', "(1), '1 item'"),
}
TEST = """import unittest

import shop


class Ticket(unittest.TestCase):
    def test_{name}(self):
        self.assertEqual(shop.{name}{expectation})
"""

prompt = sys.stdin.read()
name = next(name for name in FIXES if name in prompt)
old, new, expectation = FIXES[name]
source = Path("shop.py")
source.write_text(source.read_text().replace(old, new))
Path(f"test_{name}.py").write_text(TEST.format(name=name, expectation=expectation))
print(f"I have mended {name}, and added a test.")
