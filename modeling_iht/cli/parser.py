"""The commands and their options."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction
from collections.abc import Callable

from datasets_scripts.options import ID_SPACES, SPELLINGS

from ..recipes.iht_recipe import IHTRecipe
from ..recipes.kge_recipe import KGERecipe
from ..recipes.recipe import RECIPE_FILES, RECIPES
from ..training.arguments import PRECISIONS, model_names
from . import commands, export

SOURCE_HELP = (
    "tables, networks or ontologies, a folder of them, a benchmark, or a prepared folder or Hub data set"
)
MODEL_HELP = "a checkpoint folder or Hub repository"


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="iht", description="Find the missing links in a knowledge graph.")
    subparsers = parser.add_subparsers(dest="command", required=True)

    def command(name: str, run: Callable, summary: str) -> ArgumentParser:
        added = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.add_argument("--json", action="store_true", help="print the result as one JSON value")
        added.set_defaults(run=run)
        return added

    prepare = command(
        "prepare", commands.prepare, "Read a graph, split it if need be, and save it as Parquet."
    )
    prepare.add_argument("dataset", nargs="+", metavar="SOURCE", help=SOURCE_HELP)
    prepare.add_argument("--output_dir", required=True, metavar="DIR")
    _add_text_options(prepare)
    _add_reading_options(prepare)
    prepare.add_argument(
        "--split", choices=("transductive", "inductive"), help="inductive holds out whole entities"
    )
    prepare.add_argument("--seed", type=int, default=0, help="of the split (default 0)")
    prepare.add_argument("--overwrite", action="store_true", help="replace a graph that is already there")

    _add_train_options(command("train", commands.train, "Train a model on a graph."))

    evaluate = command("evaluate", commands.evaluate, "Rank a split's links, beside baselines.")
    _add_model(evaluate, "without it, the pre-trained model is judged, with no training")
    _add_dataset(evaluate)
    _add_pretrained_options(evaluate)
    evaluate.add_argument("--split", choices=("validation", "test"), default="test")
    evaluate.add_argument("--no_baselines", action="store_true", help="rank with the model alone")
    evaluate.add_argument("--max_triples", type=int, metavar="N", help="rank a fixed sample of the split")
    evaluate.add_argument(
        "--task",
        choices=("ranking", "classification"),
        default="ranking",
        help="or tell true triples from false",
    )
    evaluate.add_argument(
        "--seed", type=int, default=0, help="of the false triples, if the data set has none"
    )

    _add_predict_options(
        command("predict", commands.predict, "Rank the missing part of one link, or of many.")
    )

    score = command("score", commands.score, "Score given triples, or find the graph's least likely ones.")
    _add_model_or_dataset(score)
    score.add_argument("--triples", metavar="FILE", help="by id or name; by default the graph's own")
    _add_answer_file(score)
    _add_reading_options(score)

    vectors = command("vectors", commands.vectors, "Write the entities' vectors, with their ids, as Parquet.")
    _add_model(vectors)
    vectors.add_argument("--output_file", required=True, metavar="FILE.parquet")
    vectors.add_argument("--overwrite", action="store_true", help="replace the file if it is there")

    _add_suggest_options(command("suggest", commands.suggest, "List the graph's likeliest missing links."))

    _add_place_options(command("place", commands.place, "Find the best parents for new terms."))

    exporting = command("export", export.run, export.SUMMARY)
    export.add_options(exporting)
    _add_dataset(exporting)

    add = command("add", commands.add, "Give a model new entities, relations and edges, with no training.")
    _add_model(add)
    add.add_argument("--entities", metavar="FILE", help="a table of id, name and description")
    add.add_argument("--triples", metavar="FILE", help="edges of new or old entities, by id or exact name")
    add.add_argument("--output_dir", required=True, metavar="DIR")
    add.add_argument("--overwrite", action="store_true", help="replace the model in DIR, which may be MODEL")
    _add_reading_options(add)

    push = command("push", commands.push, "Publish a checkpoint or a prepared graph on the Hub.")
    push.add_argument("directory", metavar="DIR", help="a checkpoint or a prepared folder")
    push.add_argument("repo_id", metavar="REPO", help="such as my-name/my-model")
    push.add_argument("--public", action="store_true", help="let anyone download it, and the graph in it")
    return parser


def _add_model(command: ArgumentParser, if_left_out: str = "") -> None:
    if if_left_out:
        command.add_argument("model", nargs="?", metavar="MODEL", help=f"{MODEL_HELP}; {if_left_out}")
    else:
        command.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    command.add_argument(
        "--trust_remote_code", action="store_true", help="run the code of a custom scorer in the checkpoint"
    )


def _add_model_or_dataset(command: ArgumentParser) -> None:
    _add_model(command, "or give --dataset, which needs no training")
    _add_sources(command, required=False)
    _add_pretrained_options(command)


def _add_pretrained_options(command: ArgumentParser) -> None:
    group = command.add_argument_group("the pre-trained model, with no MODEL")
    group.add_argument(
        "--text_encoder", metavar="NAME", help="BERT-like Hub model or folder; default: by the language"
    )
    group.add_argument(
        "--no_cache", action="store_true", help="neither keep encoded texts and counts on disk, nor use them"
    )


def _add_answer_file(command: ArgumentParser) -> None:
    command.add_argument("--output_file", metavar="FILE", help=".csv, .tsv, .xlsx, .parquet or .jsonl")
    command.add_argument("--overwrite", action="store_true", help="replace the file if it is there")


def _add_predict_options(predict: ArgumentParser) -> None:
    _add_model_or_dataset(predict)
    predict.add_argument("--head", metavar="ENTITY", help="id or name; with --relation, ranks tails")
    predict.add_argument("--tail", metavar="ENTITY", help="ranks heads, or with --head relations")
    predict.add_argument(
        "--head_text", metavar="TEXT", help='"name, description" of a head that the graph lacks'
    )
    predict.add_argument("--tail_text", metavar="TEXT", help="the same for a tail")
    predict.add_argument("--relation", help="id or name; with --queries, of the rows that have none")
    predict.add_argument("--queries", metavar="FILE", help="a table of questions, with those five as columns")
    predict.add_argument("--top_k", type=int, default=10, metavar="K")
    predict.add_argument("--include_known", action="store_true", help="also list links that the graph has")
    predict.add_argument("--candidates", nargs="+", metavar="NAME", help="rank only these ids or names")
    predict.add_argument("--candidate_type", metavar="TYPE", help="rank only entities of this type")
    predict.add_argument(
        "--paths", type=int, default=0, metavar="N", help="name the N paths that most raised each score"
    )
    _add_answer_file(predict)
    _add_reading_options(predict, has_relation=True)


def _add_dataset(command: ArgumentParser) -> None:
    _add_sources(command, required=True)
    _add_reading_options(command)


def _add_sources(command: ArgumentParser, required: bool) -> None:
    # Repeated, not listed, so that MODEL may follow it.
    command.add_argument(
        "--dataset",
        required=required,
        action="append",
        metavar="SOURCE",
        help=f"{SOURCE_HELP}; may be repeated",
    )
    _add_text_options(command)


def _add_text_options(command: ArgumentParser) -> None:
    command.add_argument(
        "--entities", action="append", default=[], metavar="FILE", help="a table of their text"
    )
    command.add_argument("--relations", metavar="FILE", help="the same for relations")


def _add_reading_options(command: ArgumentParser, has_relation: bool = False) -> None:
    group = command.add_argument_group("reading your own files")
    for part in ("head", "relation", "tail"):
        group.add_argument(f"--{part}_column", metavar="COLUMN", help="its name, or its number from 1")
    if not has_relation:
        group.add_argument(
            "--relation", metavar="NAME", help="of every edge in a table with no relation column"
        )
    group.add_argument("--language", default="en", metavar="TAG", help="preferred for RDF text (default en)")
    group.add_argument("--encoding", default="UTF-8", metavar="NAME", help="such as cp1252 (default UTF-8)")
    group.add_argument("--header", action=BooleanOptionalAction, help="whether a first row names the columns")
    group.add_argument("--id_spaces", choices=ID_SPACES, help="whether grower 1 and plot 1 are one entity")
    group.add_argument(
        "--spellings", choices=SPELLINGS, help='whether "Elm" and "elm" are; keep tidies no id'
    )


def _add_list_files(command: ArgumentParser) -> None:
    command.add_argument(
        "--output_file", required=True, metavar="FILE", help=".csv, .tsv, .xlsx, .parquet or .ttl"
    )
    command.add_argument("--report", metavar="FILE.html", help="also write a page to review them in, offline")
    command.add_argument(
        "--overwrite", action="store_true", help="also replace a file that is not an untouched list or report"
    )


def _add_place_options(place: ArgumentParser) -> None:
    _add_model(place, "or give --dataset")
    place.add_argument("--dataset", action="append", metavar="SOURCE", help=f"{SOURCE_HELP}; may be repeated")
    _add_pretrained_options(place)
    place.add_argument(
        "--entities",
        dest="new_terms",
        action="append",
        required=True,
        metavar="FILE",
        help="the new terms' names and definitions",
    )
    place.set_defaults(entities=[], relations=None)
    _add_list_files(place)
    place.add_argument("--relation", help="the hierarchy, by id or name; by default the main one")
    place.add_argument("--top_k", type=int, default=5, metavar="K", help="parents for each term (default 5)")
    _add_reading_options(place, has_relation=True)


def _add_suggest_options(suggest: ArgumentParser) -> None:
    _add_model_or_dataset(suggest)
    _add_list_files(suggest)
    suggest.add_argument(
        "--decisions", metavar="FILE", help="links that you have accepted and rejected, to learn from"
    )
    suggest.add_argument("--relation", help="id or name; by default all")
    suggest.add_argument("--top_k", type=int, default=100, metavar="K", help="default 100")
    suggest.add_argument(
        "--include_implied", action="store_true", help="also list links that restate others or close a cycle"
    )
    suggest.add_argument("--per_entity", type=int, metavar="N", help="the most rows that one entity is in")
    suggest.add_argument(
        "--max_questions", type=int, metavar="N", help="how many (entity, relation, ?) to ask"
    )
    _add_reading_options(suggest, has_relation=True)


def _add_train_options(train: ArgumentParser) -> None:
    _add_sources(train, required=False)
    train.add_argument(
        "--graphs",
        nargs="+",
        metavar="SOURCE",
        help="in place of --dataset: pre-train on all of these graphs",
    )
    train.add_argument(
        "--leave_out_ids", nargs="+", default=[], metavar="PREFIX", help="drop such entities from --graphs"
    )
    _add_reading_options(train)
    train.add_argument("--output_dir", required=True, metavar="DIR")
    train.add_argument("--model", choices=model_names(), help="default iht")
    train.add_argument(
        "--recipe",
        metavar="NAME|FILE",
        help=f"{', '.join([*RECIPES, *RECIPE_FILES])}, or a YAML or JSON file",
    )
    train.add_argument(
        "--init_from", metavar="CHECKPOINT", help="start from a model of this or another graph"
    )
    train.add_argument(
        "--train_fraction", type=float, metavar="F", help="train on a seeded part of the triples"
    )
    train.add_argument(
        "--max_steps", type=int, metavar="N", help="over all stages; 0 saves the initial model"
    )
    train.add_argument("--max_minutes", type=float, metavar="M", help="for the whole command")
    train.add_argument("--seed", type=int, metavar="S", help="default 0")
    train.add_argument(
        "--refit", action="store_true", default=None, help="end by training on the held-out edges too"
    )
    train.add_argument("--resume", action="store_true", help="continue the run in the output folder")
    train.add_argument("--overwrite", action="store_true", help="replace the model or run that is there")
    train.add_argument("--mixed_precision", choices=PRECISIONS, help="default: by the hardware")
    train.add_argument("--report_to", nargs="+", default=[], metavar="TRACKER", help="such as tensorboard")
    train.add_argument("--save_steps", type=int, metavar="N", help="also save a resume state this often")
    train.add_argument("--push_to_hub", metavar="REPO", help="then upload to this private repository")
    train.add_argument(
        "--workers", type=int, metavar="N", help="threads that make batches; default: by the hardware"
    )
    _add_settings(train)


def _add_settings(train: ArgumentParser) -> None:
    families = {"iHT": IHTRecipe.settings(), "the embedding models": KGERecipe.settings()}
    note = (
        "In brackets: the default recipe's value on a CPU. For an embedding model it may follow the scorer."
    )
    both = train.add_argument_group("recipe settings of every model", note)
    groups = {family: train.add_argument_group(f"recipe settings of {family}") for family in families}
    for name, setting in commands.SETTINGS.items():
        summaries = {
            family: f"{settings[name].metadata['help']} [{settings[name].default}]"
            for family, settings in families.items()
            if name in settings
        }
        group = both if len(summaries) > 1 else groups[min(summaries)]
        summary = "; ".join(f"for {family}, {text}" for family, text in summaries.items())
        summary = summary if len(set(summaries.values())) > 1 else min(summaries.values())
        if isinstance(setting.default, bool):
            group.add_argument(f"--{name}", action=BooleanOptionalAction, default=SUPPRESS, help=summary)
        else:
            metavar = (
                "|".join(map(str, setting.metadata["choices"])) or type(setting.default).__name__.upper()
            )
            group.add_argument(f"--{name}", default=SUPPRESS, metavar=metavar, help=summary)
