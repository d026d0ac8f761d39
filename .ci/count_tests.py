"""Adds up the JUnit reports in a folder. Fails unless tests ran, all passed and none was skipped."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree as ET

counts: Counter[str] = Counter()
for report in Path(sys.argv[1]).glob("*.xml"):
    for case in ET.parse(report).iter("testcase"):
        marks = {child.tag for child in case}
        outcome = "failed" if marks & {"failure", "error"} else "skipped" if "skipped" in marks else "passed"
        counts[outcome] += 1
        if outcome != "passed":
            print(f"{outcome}: {case.get('classname')}.{case.get('name')}")

print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
sys.exit(set(counts) != {"passed"})
