"""`iht export`: accepted links, back into the user's tools."""

import json
import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from datasets_scripts import read_decisions

from . import inputs

SUMMARY = "Write the accepted links as KGCL, a ROBOT template, OBO, OWL or a table."

logger = logging.getLogger(__name__)


def add_options(command: ArgumentParser) -> None:
    """All but those that name and read the graph."""
    command.add_argument(
        "decisions", metavar="DECISIONS", help="a table of head, relation, tail and decision"
    )
    command.add_argument(
        "--output_file",
        required=True,
        metavar="FILE",
        help=".kgcl, .robot.tsv, .obo, .owl, .ttl, .csv, .tsv or .xlsx",
    )
    command.add_argument(
        "--format", help="kgcl, robot, obo, owl, turtle or table; default: by the file's ending"
    )
    command.add_argument(
        "--overwrite", action="store_true", help="replace the file if it is there, but no source"
    )


def run(arguments: Namespace) -> None:
    from ..changes.exporting import check_destination, check_not_in_graph, export_links

    path = Path(arguments.output_file)
    given = [arguments.decisions, *arguments.dataset, *arguments.entities, arguments.relations]
    check_destination(path, arguments.format, arguments.overwrite, given)
    # The other reading options describe the graph's files.
    decisions = read_decisions(arguments.decisions, encoding=arguments.encoding)
    graph = inputs.read_graph(arguments)
    check_not_in_graph(arguments.decisions, graph)
    result = export_links(decisions, graph, path, arguments.format, arguments.overwrite)
    for note in result["notes"]:
        logger.info(f"note: {note}")
    links = "1 link" if result["links"] == 1 else f"{result['links']:,} links"
    print(json.dumps(result) if arguments.json else f"Wrote {links} to {path}.")
