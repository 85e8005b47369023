"""A small ontology that is as regular as a real one, so that words alone say what it lacks."""

from toy import save_tiny_encoder

from datasets_scripts import KnowledgeGraph

ORGANS = {
    "limb": ["thumb", "wrist", "elbow", "ankle", "femur", "radius"],
    "gland": ["thyroid", "pancreas", "thymus", "liver", "spleen", "ovary"],
}
FAULTS = ["increased size", "decreased size", "cyst", "tumor"]


def phenotype_links():
    """(child, parent) by name. A fault of an organ is both that fault, and an abnormality of that organ."""
    links = [(fault, "abnormality") for fault in FAULTS]
    for system, organs in ORGANS.items():
        links.append((f"{system} abnormality", "abnormality"))
        for organ in organs:
            links.append((f"{organ} abnormality", f"{system} abnormality"))
            for fault in FAULTS:
                links += [(f"{organ} {fault}", f"{organ} abnormality"), (f"{organ} {fault}", fault)]
    return links


IDS = {name: f"EX:{number:04}" for number, name in enumerate(sorted({*sum(phenotype_links(), ())}), 1)}
NAMES = {id_: name for name, id_ in IDS.items()}


def phenotype_graph(without=(), more=(), relations=("is_a",)):
    """A second of the `relations` states each link again, downwards."""
    links = [
        (IDS[child], IDS[parent]) for child, parent in phenotype_links() if (child, parent) not in without
    ]
    links += [(IDS[child], IDS[parent]) for child, parent in more]
    triples = [(child, relations[0], parent) for child, parent in links]
    triples += [(parent, down, child) for down in relations[1:] for child, parent in links]
    return KnowledgeGraph.from_triples(triples, names=NAMES)


def save_word_encoder(folder):
    """One that knows these words, and hardly mixes them. So texts that share words have like vectors."""
    words = sorted({word for name in IDS for word in name.split()})
    return save_tiny_encoder(folder, words=words, initializer_range=0.02, hidden_size=64)


def write_obo(path, without=(), more=""):
    frames = ["format-version: 1.2\ndata-version: ex/2024-05-01\nontology: ex\n"]
    for name, id_ in IDS.items():
        parents = [IDS[up] for child, up in phenotype_links() if child == name and (child, up) not in without]
        synonym = 'synonym: "hepatoma" EXACT []\n' * (name == "liver tumor")
        frames.append(
            f"[Term]\nid: {id_}\nname: {name}\n{synonym}" + "".join(f"is_a: {up}\n" for up in parents)
        )
    path.write_text("\n".join(frames) + more)
    return path


def named(rows):
    return [(row["head_name"], row["tail_name"]) for row in rows]
