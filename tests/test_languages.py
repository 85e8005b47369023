"""Text in other scripts than Latin: which encoder reads it, and what is refused."""

import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers
from toy import DEFAULT_MODEL, SMALL, kge_model, new_model, save_tiny_encoder, train_tiny
from transformers import AutoModel, BertTokenizer, PreTrainedTokenizerFast

from datasets_scripts import KnowledgeGraph
from modeling_iht import IHTError, IHTForLinkPrediction, TrainingArguments, evaluate_model, train
from modeling_iht.cli import tables
from modeling_iht.models import text_encoder
from modeling_iht.models.readability import MULTILINGUAL_ENCODER
from modeling_iht.models.word_bags import Bags
from modeling_iht.recipes.recipe import Recipe

WORDS = {
    "Chinese": "肺癌 胃炎 贫血 哮喘",
    "Japanese": "かぜ めまい アレルギー 頭痛",
    "Korean": "폐암 위염 빈혈 천식",
    "Thai": "มะเร็ง เบาหวาน หอบหืด ไข้หวัด",
    "Hindi": "कैंसर मधुमेह दमा बुखार",
    "Arabic": "سرطان سكري ربو صداع",
    "Russian": "диабет астма грипп отит",
    "emoji": "😀 🐶 🍎 🚗",
}
NAMES = {language: [f"{a} {b}" for a in row.split() for b in row.split()] for language, row in WORDS.items()}
TIBETAN = [f"{a}{b}" for a in "ནདམག" for b in "ནདམག"]
ENGLISH = [f"w{number}" for number in range(100)]


def chain_of(names, descriptions=()):
    ids = [f"e{number}" for number in range(len(names))]
    triples = [(ids[row - 1], "next", ids[row]) for row in range(len(ids))]
    return KnowledgeGraph.from_triples(
        triples, (), (), dict(zip(ids, names, strict=True)), dict(zip(ids, descriptions, strict=False))
    )


@pytest.fixture(scope="module")
def english(tmp_path_factory):
    """Like a real one, it can spell some other alphabets."""
    folder = save_tiny_encoder(tmp_path_factory.mktemp("encoders") / "english")
    letters = sorted(set(WORDS["Russian"] + WORDS["Arabic"] + "".join(TIBETAN)) - {" "})
    tokens = sorted((vocab := BertTokenizer.from_pretrained(folder).get_vocab()), key=vocab.get)
    tokens[-2 * len(letters) :] = [*letters, *(f"##{letter}" for letter in letters)]
    BertTokenizer(vocab={token: number for number, token in enumerate(tokens)}).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def multilingual(tmp_path_factory):
    """It knows each word of `WORDS` and of `ENGLISH`."""
    folder = save_tiny_encoder(tmp_path_factory.mktemp("encoders") / "multilingual")
    tokenizer = Tokenizer(models.WordLevel(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    trainer = trainers.WordLevelTrainer(special_tokens=["<pad>", "<unk>", "<s>"], show_progress=False)
    tokenizer.train_from_iterator([*WORDS.values(), *ENGLISH, ","], trainer)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 2)])
    wrapped = PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>", unk_token="<unk>")
    wrapped.save_pretrained(folder)
    return folder


@pytest.fixture
def default_run(english, multilingual, tmp_path, monkeypatch, caplog):
    """Trains with no encoder named, where the two default names lead to the tiny ones."""
    folders = {Recipe.text_encoder: english, MULTILINGUAL_ENCODER: multilingual}
    for auto_class in (text_encoder.AutoConfig, text_encoder.AutoTokenizer, text_encoder.AutoModel):

        def load_locally(name, *arguments, load=auto_class.from_pretrained, **options):
            return load(folders.get(name, name), *arguments, **options)

        monkeypatch.setattr(auto_class, "from_pretrained", load_locally)

    def run(graph, model="iht"):
        settings = SMALL if model == "iht" else {}
        arguments = TrainingArguments(tmp_path, model, settings=settings, max_steps=0, mixed_precision="no")
        return train(graph, arguments)["settings"]["text_encoder"], caplog.text

    return run


@pytest.mark.parametrize(
    ("graph", "model"),
    [
        *(pytest.param(chain_of(names), "iht", id=language) for language, names in NAMES.items()),
        pytest.param(chain_of(NAMES["Chinese"]), "transe", id="an embedding model"),
        pytest.param(chain_of(NAMES["Korean"] + ENGLISH[:60]), "iht", id="a fifth is Korean"),
        pytest.param(chain_of(NAMES["Chinese"], ["w1 " * 30] * 16), "iht", id="English descriptions"),
    ],
)
def test_the_default_becomes_an_encoder_that_tells_the_names_apart(default_run, tmp_path, graph, model):
    encoder, said = default_run(graph, model)
    assert encoder == MULTILINGUAL_ENCODER and f"so this run takes {MULTILINGUAL_ENCODER}" in said
    tokens = AutoModel.from_pretrained(tmp_path).entity_tokens
    assert len(np.unique(tokens, axis=0)) == graph.num_entities


@pytest.mark.parametrize(
    "names",
    [
        pytest.param(ENGLISH + NAMES["Chinese"][:10], id="under a tenth"),
        pytest.param(ENGLISH[:16] + NAMES["Russian"][:4], id="a handful in a small graph"),
        pytest.param([f"café {name} β" for name in ENGLISH], id="accents and a Greek letter"),
        pytest.param(TIBETAN, id="letters that only the default has"),
    ],
)
def test_the_default_stays_where_it_serves(default_run, names):
    encoder, said = default_run(chain_of(names))
    assert encoder == Recipe.text_encoder and "cannot read" not in said


def test_a_script_that_neither_knows_is_refused(default_run):
    with pytest.raises(IHTError, match=r"knows their language\. An embedding model with"):
        default_run(chain_of([f"{a}{b}" for a in "ᏣᎳᎩᏍ" for b in "ᏣᎳᎩᏍ"]))


@pytest.mark.parametrize("make", [new_model, kge_model])
@pytest.mark.parametrize(
    "names",
    [
        *(pytest.param(NAMES[name], id=name) for name in ("Chinese", "Japanese", "Korean", "Thai", "Hindi")),
        pytest.param([f"{'диабет ' * 5}{name}" for name in NAMES["Russian"]], id="spelt out and cut off"),
    ],
)
def test_a_chosen_encoder_that_cannot_read_is_refused(english, make, names):
    with pytest.raises(IHTError, match=f"'english' cannot read the text of 100%.*{MULTILINGUAL_ENCODER}"):
        make(chain_of(names), english)


def test_only_the_text_that_is_read_counts(english):
    graph = chain_of(ENGLISH[:16], NAMES["Chinese"])
    assert len(np.unique(new_model(graph, english, entity_text="names").entity_tokens, axis=0)) == 16
    with pytest.raises(IHTError, match="cannot read"):
        new_model(graph, english, entity_text="descriptions")


def test_a_refused_run_writes_nothing(encoder, checkpoint, tmp_path):
    graph = chain_of(NAMES["Chinese"])
    with pytest.raises(IHTError, match="'tiny-bert' cannot read"):
        train_tiny(graph, encoder, tmp_path / "model", max_steps=1)
    with pytest.raises(IHTError, match="'tiny-bert' cannot read"):
        train(graph, TrainingArguments(tmp_path / "model", init_from=checkpoint, max_steps=1))
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("family", ["iht", "transe", "word-average"])
def test_new_text_that_a_model_cannot_read_is_refused(graph, encoder, family):
    make = new_model if family == "iht" else kge_model
    model = make(graph, family if family == "word-average" else encoder)
    with pytest.raises(IHTError, match="cannot read '肺癌'"):
        model.predict(head_text="肺癌", relation="child_of")
    with pytest.raises(IHTError, match="cannot read '肺癌'"):
        model.add_entities([{"id": "a", "name": "w100"}, {"id": "b", "name": "肺癌"}])
    assert model.add_entities([{"id": "b", "name": "肺癌", "description": "w7 w8 w9"}])["entities"] == 61


@pytest.mark.parametrize(
    ("names", "new"),
    [(["肺癌", "胃炎"], "胃癌"), (["かぜ", "くすり"], "かぜぐすり"), (["ปวดหัว", "ท้องเสีย"], "ปวดท้อง")],
)
def test_word_average_reads_a_new_compound_without_spaces(tmp_path, names, new):
    kge_model(chain_of(names), "word-average").save_pretrained(tmp_path)
    assert AutoModel.from_pretrained(tmp_path).add_entities([{"id": "x", "name": new}])["entities"] == 3


def test_word_average_keeps_vowel_signs_and_drops_accents():
    tokens = kge_model(chain_of(["कुल", "कूल", "Café", "cafe"]), "word-average").entity_tokens
    assert [(tokens[0] == tokens[1]).all(), (tokens[2] == tokens[3]).all()] == [False, True]


@pytest.mark.parametrize(
    "names", [["急性肺炎", "肺炎", "骨折", "贫血"], ["มะเร็งปอด", "มะเร็ง", "ไข้หวัด", "เบาหวาน"]]
)
def test_the_text_baseline_finds_a_parent_inside_a_name(names):
    train = [("c", "near", "d"), ("d", "near", "b")]
    graph = KnowledgeGraph.from_triples(train, (), [("a", "is", "b")], dict(zip("abcd", names, strict=True)))
    assert evaluate_model(kge_model(graph), graph)["baselines"]["text_similarity"]["mrr"] == 1


def test_wide_characters_and_vowel_signs_keep_a_tables_columns():
    rows = [{"id": id_, "name": "x", "score": 1, "known": False} for id_ in ("肺癌", "abcd", "ร็")]
    ends = [line.partition("1.00  ")[2] for line in tables.predictions(rows).splitlines()[1:]]
    assert ends == ["肺癌  x", "abcd  x", "ร็     x"]


def test_shared_words_are_found_without_spaces_unless_a_checkpoint_did_not_look(multilingual, tmp_path):
    def texts_matching_a_compound(**settings):
        graph = chain_of(WORDS["Chinese"].split())
        new_model(graph, multilingual, **DEFAULT_MODEL, word_bonus=True, **settings).save_pretrained(tmp_path)
        model = IHTForLinkPrediction.from_pretrained(tmp_path)
        bags, *weighing = model.counters()["words"].index
        found = Bags.of(["慢性胃炎"], *weighing).matches(bags)
        return {model.graph.entities.names[row] for row in found.columns}

    assert texts_matching_a_compound() == {"胃炎"}
    assert texts_matching_a_compound(cut_unspaced_words=False) == set()
