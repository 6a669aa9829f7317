"""`scrimp doctor`"""

import sys
from collections.abc import Iterator

import click

from scrimp.cli import options
from scrimp.cli.output import folded, from_home, print_json, print_lines
from scrimp.core.formats import plural, printable
from scrimp.doctor.findings import Finding

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}
_INDENT = " " * 20


@click.command("doctor")
@options.as_json
def command(as_json: bool) -> None:
    """Checks the settings, ledger, logs, prices, hooks, proxy and upstreams, and lists the faults
    that scrimp survived. It exits with 1 if it finds a problem; warnings leave that at 0.
    """
    from scrimp.doctor.checks import examine

    findings = examine()
    problems, warnings = (sum(f.status == s for f in findings) for s in ("problem", "warning"))
    if as_json:
        print_json({"ok": not problems, "findings": findings})
    else:
        summary = f"{plural(problems, 'problem')}, {plural(warnings, 'warning')}."
        print_lines([*_lines(findings), "", summary])
    sys.exit(1 if problems else 0)


def _lines(findings: list[Finding]) -> Iterator[str]:
    for finding in findings:
        status = click.style(f"{finding.status:<9}", fg=_COLOURS[finding.status])
        message = from_home(printable(finding.message))
        yield folded(message, f"{status}{finding.check:<11}", _INDENT)
        if finding.remedy:
            yield click.style(folded(printable(finding.remedy), _INDENT, _INDENT), bold=True)
