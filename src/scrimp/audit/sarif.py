"""Findings in SARIF 2.1.0, which code-scanning services read."""

from typing import Any
from urllib.parse import quote

from scrimp import __version__
from scrimp.audit.records import Finding, Rule

_RULES: dict[Rule, str] = {
    "duplicate": "The same text reaches one agent twice.",
    "stale": "A path, script, make target or import no longer exists.",
    "dead": "Instructions that the agent never reads.",
    "secret": "A secret in a file that an agent reads.",
    "hidden": "Invisible characters, or a comment that instructs the agent.",
    "unused": "An MCP server or skill that is paid for and never called.",
}
#: In a message, brackets make a link and braces a placeholder.
_ESCAPES = str.maketrans({"[": r"\[", "]": r"\]", "{": "{{", "}": "}}"})


def sarif(findings: list[Finding]) -> dict[str, Any]:
    rules = [{"id": rule, "shortDescription": {"text": text}} for rule, text in _RULES.items()]
    driver = {"name": "scrimp", "version": __version__, "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": list(map(_result, findings))}],
    }


def _result(finding: Finding) -> dict[str, Any]:
    file = {"uri": quote(finding.path), "uriBaseId": "%SRCROOT%"}
    place = {"artifactLocation": file, "region": {"startLine": finding.line}}
    inside = finding.path and not finding.path.startswith("~/")
    text = f"{finding.path} {finding.message}" if finding.rule != "unused" else finding.message
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": text.translate(_ESCAPES)},
        "locations": [{"physicalLocation": place}] if inside else [],
        "suppressions": [{"kind": "inSource"}] if finding.suppressed else [],
        "properties": {
            "agents": finding.agents,
            "tokens": finding.tokens,
            "monthly_usd": finding.monthly_usd,
        },
    }
