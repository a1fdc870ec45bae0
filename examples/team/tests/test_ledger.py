import subprocess
import sys
import unittest


class LedgerTest(unittest.TestCase):
    def test_it_prints_each_total(self) -> None:
        printed = subprocess.check_output([sys.executable, "-B", "-m", "ledger", "expenses.csv"], text=True)
        self.assertEqual(printed, "food 19.75\nrent 800.00\n")
