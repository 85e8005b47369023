"""What people and programs call the columns of a table, and what they write in them. This file is only data.

Names are written as `header.word` gives them: in lower case, without spaces or punctuation.
"""

from typing import NamedTuple

END_NAMES = (
    *(("head", "tail"), ("subject", "object"), ("subj", "obj"), ("source", "target"), ("src", "dst")),
    *(("source", "destination"), ("from", "to"), ("start", "end"), ("child", "parent"), ("lhs", "rhs")),
    *((f"{stem}1", f"{stem}2") for stem in ("entity", "node", "e", "protein", "gene")),
    *((f"{stem}a", f"{stem}b") for stem in ("entity", "node", "participant")),
    *(("h", "t"), ("s", "o")),
)
PLAINEST_END_NAMES = (("head", "tail"), ("subject", "object"))
PARENT_NAMES = ("parent", "parents", "broader")  # A root leaves it empty.
RELATION_NAMES = ("predicate", "pred", "relation", "relationship", "rel", "property")
EDGE_NAMES = ("edge", "interaction", "metaedge")  # As relations, but their ids number the rows.
# These often mean something else, so they count only where nothing above does.
VAGUE_RELATION_NAMES = ("type", "label")
RELATION_LETTERS = ("r", "p")
SPLIT_COLUMNS = ("split", "datasplit", "subset", "partition", "set", "dataset", "fold")
OBSOLETE_COLUMNS = ("obsolete", "isobsolete", "deprecated")

ID_ENDINGS = ("id", "nodeid", "entityid", "iri", "uri", "curie")
NODE_ID_NAMES = (
    *("id", "nodeid", "entityid", "classid", "termid", "conceptid"),
    *("identifier", "curie", "iri", "uri", "entity", "node"),
)
RELATION_ID_NAMES = ("relationid", "predicateid", "relation", "predicate")
# The words in a column's name that do not say what kind of thing it holds, unlike the first in grower_id.
ROLE_WORDS = {name for ends in END_NAMES for name in ends} | {*PARENT_NAMES, *NODE_ID_NAMES, *ID_ENDINGS}
ROLE_WORDS |= {*"abeijuvxy", "index", "idx", "key", "name", "vertex", "vertice"}
# Best first. "text" may be a name, a description or both.
TEXT_NAMES = {
    "name": ("name", "label", "preflabel", "preferredlabel", "displayname", "title", "symbol"),
    "description": ("description", "definition", "definitions", "desc", "def", "abstract", "summary"),
    "type": ("type", "category", "kind", "labels"),
    "synonyms": ("synonyms", "synonym", "aliases", "alias", "altlabels", "altlabel"),
    "iri": ("iri", "uri"),
    "text": ("text",),
}
# The columns that Gremlin, APOC and Neo4j's bulk import reserve, and the words that stand for them here.
RESERVED = {
    **{"~from": ":head", "~to": ":tail", "~label": ":label", "~id": ":id"},
    **{"_start": ":head", "_end": ":tail", "_type": ":relation", "_id": ":id", "_labels": ":label"},
    **{":start_id": ":head", ":end_id": ":tail", ":type": ":relation", ":id": ":id", ":label": ":label"},
}

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainset"), "train"),
    **dict.fromkeys(("valid", "validation", "val", "dev", "eval", "validset", "devset"), "validation"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}

# Patterns of whole cells, in any case.
_ONE, _ZERO = r"\+?1(\.0*)?", r"0(\.0*)?"
_ACCEPTED = "accept(ed)?|approved?|confirmed|correct|support(ed|s)|real|keep|include|good|ok"
REJECTED = "reject(ed)?|declined?|not accepted|incorrect|wrong|refute[ds]|retracted|invalid|fake"
_DROPPED = "(delete|remove|exclude)d?|bad|obsolete|deprecated(rank)?"
YES = f"{_ONE}|true|t|yes|y|wahr|vrai|verdadero"
NO = f"{_ZERO}|false|f|no|n|falsch|faux|falso"
MISSING = "none|null|na|n/a|nan|-"
INTEGER = r"\d+(\.0)?"
NUMBER = r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?%?"
MEASURE = rf"{NUMBER}|\d{{1,4}}[-/.]\d\d?([-/.]\d{{1,4}})?([ t]\d.*)?|\d\d?:\d\d.*|true|false"
# Gephi's Type, a truth value and a weight are no relations.
NO_RELATION = rf"(un)?directed|mutual|{YES}|{NO}|-1|pos(itive)?|neg(ative)?|[-+]?\d*\.\d+"
RELATION_LIKE = (
    r"(is|has)([_ ].*)?|isa|.*[_ ](a|of|in|by|to|with|on|at|from|for)|[a-z]+[^sui]s|(r|p|rel\D*)\d+"
)
ROUNDED_NUMBER = r"\d[.,]\d+(?-i:E)\+\d\d"
# Our own files put an apostrophe before what a spreadsheet would take for a formula.
GUARDED_FORMULA = r"^'('*[\s\pZ\v\x1c-\x1f\x85]*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}])"
EXCEL_ERROR = r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!)"


class Mark(NamedTuple):
    """A column that says which rows are no edges: the patterns of its name, and of its cells."""

    name: str
    false: str
    true: str
    reason: str = "marked false"
    may_be_a_number: bool = False  # Such as a weight. It is a mark only if it has both kinds, and no other.


_FALSE = f"{NO}|{REJECTED}|{_DROPPED}"
DECISION = Mark(
    "(is)?(.*decision|verdict|accept(ed)?|approved|keep)",
    rf"|{_FALSE}|undecided|pending|maybe|unsure|skip(ped)?|\?",
    f"{YES}|x|{_ACCEPTED}",
    "not accepted",
)
TRUTH = Mark(
    "(is)?(.*labels?|(ground)?truth(value)?|gold|true|correct|valid(ated)?|verified|confirmed|exists|positive"
    "|active|ok|review|judge?ment|interaction)",
    rf"{_FALSE}|-1(\.0*)?|neg(ative)?",
    f"{YES}|pos(itive)?|{_ACCEPTED}",
)
WEIGHT = Mark(
    "weight|value|target|y", f"{_ZERO}|false", f"{_ONE}|true", may_be_a_number=True
)  # As in a melted matrix.
UNNAMED_LABEL = WEIGHT._replace(false=f"{WEIGHT.false}|-1")
NEGATION = Mark("(is)?negated", f"{YES}|not", f"|{NO}|{MISSING}", "negated")
MARKS = (
    *(DECISION, TRUTH, WEIGHT, NEGATION),
    Mark("qualifier|(predicate)?modifier", r"not(\|.*)?", ".*", "negated"),
    Mark(
        "(is)?(negative|negation|false|rejected|retracted|deleted|removed|excluded|obsolete|deprecated)",
        f"{YES}|x|not|{REJECTED}|{_DROPPED}",
        NEGATION.true,
    ),
    Mark(".*status|state|rank|result|annotation", f"false|{REJECTED}|{_DROPPED}", ".*"),
)


class Convention(NamedTuple):
    """One publisher's or program's table of edges."""

    columns: dict[str, str]  # By role. It is known by having them all.
    also: tuple[str, ...] = ()  # Further columns that it is known by.
    relation: str = ""  # That of every row, where it has no column for one.
    head_type: str = ""
    blank: str = ""  # The pattern of what it writes in place of an empty text or tail.
    ending: str = ""  # A file with this ending has no header...
    header: str = ""  # ...but these columns, of which the last takes the rest of the line.
    comment: str = "#"
    lists_tails: bool = False  # A row may have any number of tails, or none.


SUGGESTIONS = Convention(
    dict(head="head", relation="relation", tail="tail"), ("rank", "probability", "score")
)
# What the report's page downloads.
REVIEW = Convention(SUGGESTIONS.columns, ("decision", "headname", "relationname", "tailname"))
# The files of `iht predict` and `iht score`. Their ends vary, so they are known by their other columns.
ANSWERS = Convention({}, ("score", "known"))
ANSWER_COLUMNS = ({"query", "rank", "id", "score", "known"}, {"score", "tailscore", "headscore", "known"})
OUR_TABLES = (SUGGESTIONS, REVIEW, ANSWERS)  # Their ids are exact, and their formulas guarded.
# The first that fits is taken.
CONVENTIONS = {
    "iht suggest": SUGGESTIONS,
    "iht report": REVIEW,
    "Neo4j, APOC, Gremlin": Convention({"head": ":head", "tail": ":tail"}),
    # KGX also has a column "relation", which is the original source's own.
    "KGX, SSSOM": Convention(
        {"head": "subject", "relation": "predicate", "tail": "object"}, blank="sssom:NoTermFound"
    ),
    "PrimeKG": Convention({"head": "xindex", "relation": "relation", "tail": "yindex"}),
    "BioPortal": Convention({"head": "classid", "tail": "parents"}, relation="is_a", blank=".*/owl#Thing"),
    "HPO genes": Convention(
        {"head": "ncbigeneid", "head.name": "genesymbol", "tail": "hpoid"}, (), "has_phenotype", "gene", "-"
    ),
    "HPO diseases": Convention(
        {"head": "databaseid", "head.name": "diseasename", "tail": "hpoid"}, (), "has_phenotype", "disease"
    ),
    "GAF": Convention(
        {"head.prefix": "db", "head": "product", "relation": "qualifier", "tail": "goid"},
        ending=".gaf",
        header="db product productname qualifier goid reference evidence with aspect productdescription "
        "productsynonyms producttype rest",
        comment="!",
    ),
    "SIF": Convention(
        {"head": "from", "relation": "type", "tail": "to", "id": "from"},
        ending=".sif",
        header="from type to",
        lists_tails=True,
    ),
}


class Purpose(NamedTuple):
    """What a table is for, as its name or a flag says."""

    describes: str = ""  # "entity" or "relation", if it should hold their text.
    text: str = "text"  # What its second column holds, if it has no header.
    only_text: bool = False  # Its edges are not wanted, and nor are entities that the graph lacks.


DICTIONARY = "dictionary"  # Pairs each name with a number, in either order.
# By the pattern of a sheet's name, or of a file's with or without its ending.
PURPOSES = {
    r"ent(ity|ities)?(2|_to_|_)ids?|id2ent(ity)?|entities\.dict": Purpose("entity", DICTIONARY, True),
    r"rel(ations?)?(2|_to_|_)ids?|id2rel(ation)?|relations\.dict": Purpose("relation", DICTIONARY, True),
    r"(.*[\W_])?entity2textlong": Purpose("entity", "description"),
    r"(.*[\W_])?(nodes|entities|vertices|entity2text)": Purpose("entity"),
    r"(.*[\W_])?relation2text": Purpose("relation", "name"),
    r"(.*[\W_])?(relations|predicates|relation_types)": Purpose("relation"),
}
# What a user should know about a publisher's table, by its name.
NOTES = {
    "phenotype_to_genes": [
        "phenotype_to_genes also links each gene to the ancestors of its phenotypes, so many held-out links "
        "follow from the hierarchy. genes_to_phenotype has only the direct links."
    ]
}
