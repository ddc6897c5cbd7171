import pytest
import torch
from models import VOCABULARY, WINDOW, assert_matches, make_model

from swa.transformers import StreamingCache

SINKS, LENGTH = 3, 40
PIECES = {"whole": [40], "steps": [1] * 40, "mixed": [2, 3, 1, 17, 1, 1, 6, 9]}


def make_tokens(device="cpu"):
    return torch.randint(3, VOCABULARY, (2, LENGTH)).to(device)


@torch.no_grad()
def stream(model, tokens, pieces, cache, first=0):
    positions = first + torch.arange(tokens.shape[1], device=tokens.device)[None]
    logits = [
        model(x, position_ids=p, past_key_values=cache).logits
        for x, p in zip(tokens.split(pieces, 1), positions.split(pieces, 1), strict=True)
    ]
    return {"logits": torch.cat(logits, 1)}


@torch.no_grad()
def reread(model, tokens, sinks):
    """Reads each token's sinks and window as a new text. For one layer, that is the definition."""
    logits = []
    for end in range(1, tokens.shape[1] + 1):
        kept = [i for i in range(end) if i < sinks or i >= end - WINDOW]
        logits.append(model(tokens[:, kept]).logits[:, -1])
    return {"logits": torch.stack(logits, 1)}


LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 1e4,
    "factor": 4.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 16,
}


@pytest.mark.parametrize(
    ("family", "changes", "pieces", "sinks", "first"),
    [
        *[("llama", {}, pieces, sinks, 0) for pieces in PIECES for sinks in (0, SINKS)],
        # Here f32 cannot tell neighbouring positions apart.
        ("llama", {}, "mixed", SINKS, 2**30),
        ("llama", {"rope_parameters": LLAMA3}, "mixed", SINKS, 0),
        *[
            (family, {"layer_types": ["full_attention"]}, "mixed", SINKS, 0)
            for family in ("qwen2", "qwen3", "gemma2", "gpt_oss")
        ],
    ],
)
def test_sinks_sit_before_the_window(family, changes, pieces, sinks, first, device):
    tokens = make_tokens(device)
    assert_matches(
        lambda model: stream(model, tokens, PIECES[pieces], StreamingCache(WINDOW, sinks), first),
        family,
        device,
        expected=lambda model: reread(model, tokens, sinks),
        num_hidden_layers=1,
        **changes,
    )


def test_a_shorter_window_of_the_model_stays(device):
    tokens = make_tokens(device)
    assert_matches(
        lambda model: stream(model, tokens, PIECES["mixed"], StreamingCache(WINDOW + 3, SINKS)),
        "mistral",
        device,
        expected=lambda model: {"logits": model(tokens).logits},
    )


@pytest.mark.parametrize("beams", [1, 2])
def test_generation_in_constant_memory(beams):
    model, prompt = make_model("llama", "swa", num_hidden_layers=1), make_tokens()[:1, :20]
    cache = StreamingCache(WINDOW, SINKS)
    result = model.generate(
        prompt,
        past_key_values=cache,
        max_new_tokens=30,
        num_beams=beams,
        output_scores=True,
        return_dict_in_generate=True,
    )
    assert cache.get_seq_length() == 49
    assert cache.layers[0].keys.shape == (beams, SINKS + WINDOW, 2, 64)

    eager = make_model("llama", "eager", num_hidden_layers=1)
    logits = reread(eager, result.sequences[:, :-1], SINKS)["logits"][0, 19:]
    if beams == 1:
        assert torch.equal(logits.argmax(-1), result.sequences[0, 20:])
    else:
        loss = torch.nn.functional.cross_entropy(logits, result.sequences[0, 20:])
        assert result.sequences_scores.item() == pytest.approx(-loss.item(), abs=1e-4)


def test_refusals():
    tokens = make_tokens()

    def call(model, **arguments):
        model(tokens, past_key_values=StreamingCache(WINDOW), **arguments)

    llama = make_model("llama", "swa")
    with pytest.raises(ValueError, match="gradients"):
        call(llama)
    with torch.no_grad():
        with pytest.raises(ValueError, match="padded or packed"):
            call(llama, attention_mask=(torch.arange(LENGTH) > 0).expand(2, -1))
        with pytest.raises(ValueError, match=r"cast from torch\.float32"):
            call(llama.bfloat16())
        with pytest.raises(ValueError, match="model type 'llama4_text'"):
            call(make_model("llama4_text", "swa"))
        with pytest.raises(AttributeError, match='attn_implementation="swa"'):
            call(make_model("llama", "eager"))
    with pytest.raises(ValueError, match="'window' is 0; expected at least 1"):
        StreamingCache(0)
    with pytest.raises(TypeError, match="'sink_tokens' is of type float"):
        StreamingCache(8, 4.0)
