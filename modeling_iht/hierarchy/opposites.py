"""English words that exclude each other. An encoder finds "inspiratory" and "expiratory" nearly the same."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations

# Any two of a line, before the same root. A dash stands for no prefix.
PREFIXES = """
hyper hypo normo
in ex
intra inter extra
pre post peri neo
ante post
micro macro meso mega
endo exo ecto meso epi
homo hetero hemi
ab ad
sub super supra
infra supra ultra
uni bi tri multi
mono di tri tetra penta hexa oligo poly
over under
up down
pro anti
eu pro
tachy brady
dolicho brachy
a e
in de
in out
ana cata
para dia ferro
dextro levo
- non
- un
- anti
- pseudo
- in
- im
- ir
- a
- an
- dis
- de
"""
WORDS = """
increased decreased normal
elevated decreased
elevated reduced
increased reduced
increase decrease
high low
higher lower
upper lower middle
left right
anterior posterior
superior inferior
proximal distal middle
dorsal ventral
medial lateral
inner outer
internal external
rostral caudal
apical basal
central peripheral
long short
tall short
large small
big small
wide narrow
broad narrow
thick thin
deep shallow
deep superficial
early late
delayed accelerated premature
fast slow
acute chronic
mild moderate severe profound
benign malignant
primary secondary tertiary
first second third fourth fifth
major minor
maximum minimum
positive negative
present absent
gain loss
open closed
male female
maternal paternal
dominant recessive
focal generalized
partial complete
hot cold warm
light dark
light heavy
strong weak
hard soft
north south east west
input output
import export
start end stop
forward reverse
static dynamic
inspiratory expiratory
inspiration expiration
manual automatic
classical quantum
hand foot
finger toe
artery vein
arterial venous
atrial ventricular
systolic diastolic
motor sensory
"""
NEGATIONS = frozenset({"no", "not", "without"})
SHORTEST_ROOT = 4


def opposite_words(vocabulary: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Both orders of each pair, as places in the `vocabulary`."""
    places = {word: place for place, word in enumerate(vocabulary)}
    groups = [[places[word] for word in line.split() if word in places] for line in WORDS.splitlines()]
    for line in PREFIXES.splitlines():
        by_root = defaultdict(list)
        for prefix in (prefix.strip("-") for prefix in line.split()):
            for word in filter(lambda word: word.startswith(prefix), vocabulary):
                if len(word) >= len(prefix) + SHORTEST_ROOT:
                    by_root[word.removeprefix(prefix)].append(places[word])
        groups += by_root.values()
    return (pair for group in groups for pair in permutations(group, 2))
