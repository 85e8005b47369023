"""The benchmarks that have a name: where they are, how big they are and whose they are."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..options import Setting
from . import wikidata5m

COUNTED = ("train", "validation", "test", "entities", "relations")


@dataclass(frozen=True)
class Benchmark:
    """One benchmark in one setting.

    Attributes:
        urls: By file name. "{hub}" stands for the Hub's address, which HF_ENDPOINT may change.
        published: The papers' figures, in the order of COUNTED.
        binding: The counts that a download must match. Any other difference is only noted.
    """

    urls: Mapping[str, str]
    published: tuple[int, int, int, int, int]
    license: str
    credit: str
    setting: Setting = "transductive"
    binding: tuple[str, ...] = ("train", "validation", "test")


def _wikidata5m(setting: Setting) -> dict[str, str]:
    base = "{hub}/datasets/intfloat/wikidata5m/resolve/6b2b09672129e280c0c9da97ab58154e9d535e6b"
    names = wikidata5m.SPLIT_ARCHIVES[setting], wikidata5m.TEXT_ARCHIVE, wikidata5m.ALIAS_ARCHIVE
    return {name: f"{base}/{name}" for name in names}


def _kg_bert(folder: str, *more_names: str) -> dict[str, str]:
    base = "https://raw.githubusercontent.com/yao8839836/kg-bert/0b8f625108efcb9b43603b6840f2548ff3d3c973"
    names = "train.tsv", "dev.tsv", "test.tsv", "entity2text.txt", "relation2text.txt", *more_names
    return {name: f"{base}/data/{folder}/{name}" for name in names}


def _daza(name: str, key: str) -> dict[str, str]:
    return {f"{name}.tar.gz": f"https://surfdrive.surf.nl/files/index.php/s/{key}/download"}


_LONG_TEXT = "entity2textlong.txt"
_WORDNET = "WordNet 3.0 license (Princeton University) for the text"
_MICROSOFT = "Microsoft Research Data License Agreement (non-commercial or research use)"
_KG_BERT = "text from KG-BERT"

BENCHMARKS = {
    # Sources disagree on its held-out triples and its entities; logs of the real files confirm train.
    "wikidata5m": Benchmark(
        _wikidata5m("transductive"),
        (20_614_279, 5_163, 5_133, 4_594_485, 822),
        wikidata5m.LICENSE,
        wikidata5m.CREDIT,
        binding=("train",),
    ),
    "wikidata5m-inductive": Benchmark(
        _wikidata5m("inductive"),
        (20_496_514, 6_699, 6_894, 4_579_609 + 7_374 + 7_475, 822),
        wikidata5m.LICENSE,
        wikidata5m.CREDIT,
        setting="inductive",
        binding=(),
    ),
    "wn18rr": Benchmark(
        _kg_bert("WN18RR"),
        (86_835, 3_034, 3_134, 40_943, 11),
        f"MIT; {_WORDNET}",
        f"Dettmers et al. 2018, from WordNet; {_KG_BERT}",
    ),
    "wn18": Benchmark(
        _kg_bert("WN18"),
        (141_442, 5_000, 5_000, 40_943, 18),
        _WORDNET,
        f"Bordes et al. 2013, from WordNet; {_KG_BERT}",
    ),
    "fb15k": Benchmark(
        _kg_bert("FB15K", _LONG_TEXT),
        (483_142, 50_000, 59_071, 14_951, 1_345),
        "",
        f"Bordes et al. 2013, from Freebase; {_KG_BERT}",
    ),
    "fb15k-237": Benchmark(
        _kg_bert("FB15k-237", _LONG_TEXT),
        (272_115, 17_535, 20_466, 14_541, 237),
        _MICROSOFT,
        f"Toutanova and Chen 2015, from Freebase; {_KG_BERT}",
    ),
    "umls": Benchmark(
        _kg_bert("umls", _LONG_TEXT),
        (5_216, 652, 661, 135, 46),
        "",
        "The UMLS semantic network, from KG-BERT",
    ),
    # The splits of these two add up to exactly the triples of the graphs that they were cut from.
    "wn18rr-inductive": Benchmark(
        _daza("WN18RR", "N1c8VRH0I6jTJuN"),
        (69_585, 11_381, 12_037, 40_943, 11),
        f"MIT; {_WORDNET}",
        "Daza et al. 2021, from WN18RR (Dettmers et al. 2018) and WordNet",
        setting="inductive",
    ),
    "fb15k-237-inductive": Benchmark(
        _daza("FB15k-237", "rGqLTDXRFLPJYg7"),
        (215_082, 42_164, 52_870, 14_541, 237),
        f"MIT; FB15k-237 itself is under the {_MICROSOFT}",
        "Daza et al. 2021, from FB15k-237 (Toutanova and Chen 2015) and Freebase",
        setting="inductive",
    ),
}
