"""The commands of `python -m isobit` that are about a model. See docs/differences.md."""

import argparse
import sys
from pathlib import Path
from typing import Any

import isobit
from isobit import fingerprints


def _load(options: argparse.Namespace) -> Any:
    high = dict(precision=options.high) if options.high else {}
    return isobit.from_pretrained(options.model, options.device, dtype=options.dtype, **high)


def _fingerprint(options: argparse.Namespace) -> int:
    fingerprints.require_writable(options.output)
    found = isobit.fingerprint(_load(options))
    fingerprints.write(found, options.output)
    counts = f"{len(found['weights'])} weights and {len(found['layers'])} layers"
    print(f"wrote {options.output}: {counts} on {found['device']}", file=sys.stderr)
    return 0


def _compare(options: argparse.Namespace) -> int:
    first, second = map(fingerprints.read, options.files)
    found = fingerprints.difference(first, second)
    equal = f"every weight and layer has the same bits, for all {len(first['tokens'])} tokens"
    print(f"{first['device']} and {second['device']}: {found or equal}")
    return 1 if found else 0


def _precision(options: argparse.Namespace) -> int:
    try:
        text = options.text.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise isobit.Error(f"cannot read {options.text}: {error}") from None
    report = isobit.check_precision(_load(options), text, weights=options.model)
    print(report)
    return 1 if report.needs_high else 0


def add_to(parser: argparse.ArgumentParser) -> None:
    """Each command sets `run`, which gives the exit code."""
    model = argparse.ArgumentParser(add_help=False)
    model.add_argument("model", metavar="MODEL", help="a folder, or a name on the Hugging Face hub")
    model.add_argument("--device", help="such as cpu or cuda:1; by default the GPU if there is one")
    model.add_argument("--dtype", choices=["float32", "float16", "bfloat16"])
    model.add_argument(
        "--high", action="append", metavar="LAYER", help="at high precision; may be repeated"
    )
    commands = parser.add_subparsers(title="other commands")

    command = commands.add_parser(
        "fingerprint", parents=[model], help="store every layer's digests"
    )
    command.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    command.set_defaults(run=_fingerprint)

    command = commands.add_parser("compare", help="say where two fingerprints first differ")
    command.add_argument("files", nargs=2, type=Path, metavar="FILE")
    command.set_defaults(run=_compare)

    command = commands.add_parser("precision", parents=[model], help="measure each layer's error")
    command.add_argument("text", type=Path, metavar="TEXT", help="a file of text in UTF-8")
    command.set_defaults(run=_precision)
