"""A text encoder with random weights, for measuring time and memory with no download."""

import string

import torch
from synthetic_graph import WORDS
from transformers import AutoConfig, AutoModel, BertTokenizer


def save_random_encoder(folder, width, layers, model_type="bert", inner_width=None):
    """It knows the words of the synthetic graphs, and spells out all others."""
    pieces = [*string.ascii_lowercase, *string.digits, *string.punctuation]
    tokens = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *pieces, *(f"##{p}" for p in pieces), *WORDS]
    vocabulary = {token: number for number, token in enumerate(dict.fromkeys(tokens))}
    BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    config = AutoConfig.for_model(
        model_type,
        vocab_size=len(vocabulary),
        pad_token_id=vocabulary["[PAD]"],
        hidden_size=width,
        intermediate_size=inner_width or 4 * width,
        num_hidden_layers=layers,
        num_attention_heads=max(1, width // 64),
    )
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(folder)
    return folder
