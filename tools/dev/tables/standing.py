"""For which operators a conformance report still holds. docs/conformance.md defines the terms."""

from typing import Any

Json = dict[str, Any]


def operator_of(case: str) -> str:
    return case.partition("/")[0]


def valid_operators(report: Json, info: Json) -> set[str]:
    """`info` is from `isobit info --json`. A case that was added or dropped since is no matter."""
    agreeing: set[str] = set()
    differing: set[str] = set()
    for name, case in report["cases"].items():
        op = operator_of(name)
        today = info["operators"].get(op)
        if today is None or name not in today["digests"]:
            continue
        stands = (
            "failure" not in case
            and case["digest"] == today["digests"][name]
            and report.get("numerics_revisions", {}).get(op) == today["numerics_revision"]
        )
        (agreeing if stands else differing).add(op)
    return agreeing - differing


def fresh_operators(report: Json, builds: list[Json]) -> set[str] | None:
    """None if no build has the report's architecture from the report's compiler."""
    for info in builds:
        code = info["machine_code"].get(report["architecture"])
        if code and info["compiler"] == report["compiler"]:
            tested = report["machine_code"]
            return {
                op for op in valid_operators(report, info) if tested.get(op, "") == code.get(op)
            }
    return None


def disagreements(reports: list[Json]) -> list[str]:
    """Failures, and cases that have two digests at one numerics revision."""
    found = []
    digests: dict[tuple[str, int | None], str] = {}
    for report in reports:
        found += report.get("failures", [])
        for name, case in report["cases"].items():
            key = name, report.get("numerics_revisions", {}).get(operator_of(name))
            if "failure" in case or digests.setdefault(key, case["digest"]) != case["digest"]:
                found.append(f"{name} fails or differs on {report['device']}")
    return found
