"""Pretrain-KGE's two ways from text to vectors. Each encodes tokens, and then projects the encodings."""

from collections.abc import Iterable
from typing import Any

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers
from torch import Tensor, nn
from transformers import PreTrainedTokenizerFast

from .entity_transformer import EntityTransformer
from .kernels import PLAIN, Kernels
from .kge_config import PretrainKGEConfig
from .writing_systems import UNSPACED_CHARACTER

UNKNOWN_WORD = "<unknown word>"  # row 0. No text splits into it, as it holds a space
MAX_WORDS = 1_000_000
ACCENT = "[\u0300-\u036f]"  # those of Latin, Greek and Cyrillic letters
# How far into the tanh an entity's projection starts. Text similarity is then a useful first score.
ENTITY_GAIN, RELATION_GAIN = 0.3, 0.05


class ProjectedTransformer(nn.Module):
    """Equations 5 to 7: one encoder, a projection each for entities and relations, and tanh on every part."""

    def __init__(self, config: PretrainKGEConfig) -> None:
        super().__init__()
        self.config, self.width = config, config.encoder_config.hidden_size
        self.transformer = EntityTransformer(config)
        self.entities = nn.Linear(self.width, config.width)
        self.relations = nn.Linear(self.width, config.relation_width * (1 + config.reciprocal))

    def initialize(self) -> None:
        scorer = self.config.scorer_type
        for projection, gain in ((self.entities, ENTITY_GAIN), (self.relations, RELATION_GAIN)):
            nn.init.normal_(projection.weight, std=gain / self.width**0.5)
        real_parts = self.relations.bias.view(-1, self.config.relation_width)[:, : self.config.dimension]
        nn.init.uniform_(
            real_parts, scorer.identity - 2 * scorer.rotates, scorer.identity + 2 * scorer.rotates
        )

    def forward(self, tokens: Tensor, lengths: Tensor | None = None) -> Tensor:
        """[texts, length] token ids padded with -1 -> [texts, encoder width]"""
        pooled = self.transformer(tokens, lengths=lengths)
        # A mean shrinks as its text grows, and a [CLS] state does not.
        return nn.functional.rms_norm(pooled, (self.width,)) if self.config.pooling == "mean" else pooled

    def entity_vectors(self, encodings: Tensor) -> Tensor:
        return self._project(self.entities, encodings)

    def relation_vectors(self, encodings: Tensor) -> Tensor:
        """[relations, encoder width] -> rows like the relation table's: two each if they are reciprocal."""
        return self._project(self.relations, encodings).view(-1, self.config.relation_width)

    def encoding_weights(self) -> list[Tensor]:
        return list(self.transformer.parameters())

    def _project(self, projection: nn.Linear, encodings: Tensor) -> Tensor:
        return self.config.vector_range * projection(encodings.to(projection.weight.dtype)).float().tanh()


class WordAverage(nn.Module):
    """Equation 8: the mean of word vectors that start at random. Relations are not read from text."""

    def __init__(self, config: PretrainKGEConfig) -> None:
        super().__init__()
        self.config, self.width = config, config.width
        self.words = nn.Embedding(config.num_words, config.width)

    def initialize(self) -> None:
        nn.init.uniform_(self.words.weight, -self.config.init_range, self.config.init_range)

    def forward(self, tokens: Tensor, word_rows: Tensor | None = None, kernels: Kernels = PLAIN) -> Tensor:
        """The tokens point into `word_rows`, which begin with the unknown word, or else into all words."""
        vectors = (
            self.words.weight if word_rows is None else kernels.vectors.lookup(self.words.weight, word_rows)
        )
        return nn.functional.embedding_bag(tokens.clamp(min=0), vectors, mode="mean", padding_idx=0).float()

    def entity_vectors(self, encodings: Tensor) -> Tensor:
        return encodings

    def encoding_weights(self) -> list[Tensor]:
        return [self.words.weight]


def word_tokenizer(texts: Iterable[str]) -> Any:
    """A tokenizer of the lower-cased words in `texts`. In a script without spaces, each character is one."""
    tokenizer = Tokenizer(models.WordLevel(unk_token=UNKNOWN_WORD))
    # BERT's own stripping of accents would also take the vowel signs of Hindi or Thai.
    without_accents = [normalizers.NFD(), normalizers.Replace(Regex(ACCENT), ""), normalizers.NFC()]
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.BertNormalizer(strip_accents=False), *without_accents]
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.BertPreTokenizer(), pre_tokenizers.Split(Regex(UNSPACED_CHARACTER), "isolated")]
    )
    trainer = trainers.WordLevelTrainer(
        vocab_size=MAX_WORDS, special_tokens=[UNKNOWN_WORD], show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer)
