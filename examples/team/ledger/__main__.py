import csv
import sys

from ledger.display import format_cents
from ledger.totals import by_category

with open(sys.argv[1], newline="", encoding="utf-8-sig") as expenses:
    for category, cents in by_category(csv.DictReader(expenses)).items():
        print(category, format_cents(cents))
