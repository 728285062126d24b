"""The manual agrees with the tree."""

import re
import subprocess

from folders import BUILD, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    def leads_somewhere(page, link):
        file, _, anchor = link.partition("#")
        target = page.parent / (file or page.name)
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [(page.name, link) for page in PAGES for link in links(page) if not leads_somewhere(page, link)] == []


def test_the_readme_leads_to_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} - {link.partition("#")[0] for link in links(PAGES[0])} == set()


def test_the_command_prints_what_the_manual_shows(tmp_path):
    """A transcript may break off with an ellipsis."""
    text = "".join(page.read_text() for page in PAGES)
    transcripts = re.findall(r"^```console\n\$ fairlead (.*?)\n(.*?)(?:…\n)?```", text, re.MULTILINE | re.DOTALL)
    assert transcripts
    for arguments, shown in transcripts:
        command = [BUILD / "apps" / "fairlead" / "fairlead", *arguments.split()]
        printed = subprocess.check_output(command, env={"XDG_CONFIG_HOME": tmp_path}, text=True, timeout=60)
        assert printed[: len(shown)] == shown


def test_the_messages_of_the_troubleshooting_page_are_real():
    sources = [path for folder in ("lib", "backends", "plugins", "apps") for path in (ROOT / folder).rglob("*.cpp")]
    code = re.sub(r'"\s+"', "", "".join(path.read_text() for path in sources))
    messages = re.findall(r"^\| `([^`]+)`", (ROOT / "docs" / "troubleshooting.md").read_text(), re.MULTILINE)
    assert messages
    assert [part for message in messages for part in message.split("…") if part.strip() not in code] == []
