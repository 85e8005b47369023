"""Tiny copies of the publishers' files."""

import gzip
import io
import tarfile

WIKIDATA_TRANSDUCTIVE = {
    "wikidata5m_transductive_train.txt": "Q9\tP2\tQ10\nQ10\tP1\tQ3\nQ9\tP2\tQ10\nQ4\tP1\tQ5\n",
    "wikidata5m_transductive_valid.txt": "Q3\tP1\tQ9\n",
    "wikidata5m_transductive_test.txt": "Q5\tP2\tQ3",
}
WIKIDATA_INDUCTIVE = {
    "wikidata5m_inductive_train.txt": "Q9\tP2\tQ10\n",
    "wikidata5m_inductive_valid.txt": "Q5\tP1\tQ3\n",
    "wikidata5m_inductive_test.txt": "Q7\tP2\tQ4\n",
}
WIKIDATA_TEXT = {
    "wikidata5m_text.txt": 'Q7\tA stranger.\nQ9\tÉMILE Zola was a "writer.\tA French one.\n'
    'Q10\tThe capital of France".\nQ3\tNA\nQ4\t\nQ9\tA second text.\n'
}
WIKIDATA_ALIASES = {
    "wikidata5m_entity.txt": "Q10\tparis\tcapital of France\nQ9\tzola the novelist\témile\témile zola\té\n"
    "Q7\tstranger\nQ3\tnull\tNAN\nQ4\t007\nQ5\n",
    "wikidata5m_relation.txt": "P2\tborn in\tplace of birth\nP1\tnear\nP3\tunused\n",
}
KG_BERT = {
    "train.tsv": "a\tr\tb\nb\tr\tc\nc\tr\td\n",
    "dev.tsv": "a\tr\tc\n",
    "test.tsv": "d\tr\ta\n",
    "entity2text.txt": "a\tant\nb\tbee\nc\tcat\nd\tdog\n",
    "entity2textlong.txt": "a\tAn insect.\nb\tIt hums.\nc\tIt purrs.\nd\tIt barks.\n",
    "relation2text.txt": "r\tmeets\n",
}
DAZA = KG_BERT | {
    "ind-train.tsv": "b\tr\tc\n",
    "ind-dev.tsv": "c\tr\td\n",
    "ind-test.tsv": "a\tr\tb\na\tr\tc\nd\tr\ta\n",
}


def packed(files, prefix=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(prefix + name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(buffer.getvalue())


WIKIDATA_UNPACKED = WIKIDATA_TRANSDUCTIVE | WIKIDATA_TEXT | WIKIDATA_ALIASES
WIKIDATA_PACKED = {
    "wikidata5m_transductive.tar.gz": packed(WIKIDATA_TRANSDUCTIVE),
    "wikidata5m_inductive.tar.gz": packed(WIKIDATA_INDUCTIVE),
    "wikidata5m_text.txt.gz": gzip.compress(WIKIDATA_TEXT["wikidata5m_text.txt"].encode()),
    "wikidata5m_alias.tar.gz": packed(WIKIDATA_ALIASES),
}


def with_bad_checksum(gzipped):
    return gzipped[:-8] + bytes([gzipped[-8] ^ 1]) + gzipped[-7:]


def write(folder, files):
    for name, content in files.items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def labelled(graph, split="train"):
    entities, relations = graph.entities["id"].to_pylist(), graph.relations["id"].to_pylist()
    return [(entities[h], relations[r], entities[t]) for h, r, t in getattr(graph, split)]


def texts(table):
    return {row["id"]: (row["name"], row["description"]) for row in table.to_pylist()}
