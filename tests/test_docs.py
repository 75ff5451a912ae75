import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_in_the_manual_leads_to_a_page_and_a_heading():
    dead = []
    for page in (*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")):
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                dead.append(f"{page.name}: {link}")
    assert dead == []
