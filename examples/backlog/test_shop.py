import unittest

import shop


class Shop(unittest.TestCase):
    def test_a_discount_comes_off_the_price(self) -> None:
        self.assertEqual(shop.discounted(5, 2), 3)
