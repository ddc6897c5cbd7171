"""Small models with random weights. They share their heads, and so most of their kernels."""

import torch
import transformers

import swa.transformers  # noqa: F401

WINDOW, VOCABULARY = 8, 64

_SLIDING = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
_GEMMA = _SLIDING | {"query_pre_attn_scalar": 64}
_EXPERTS = {"num_local_experts": 2, "num_experts_per_tok": 2}
FAMILIES = {
    "llama": {},
    "mistral": {"sliding_window": WINDOW},
    "qwen2": _SLIDING | {"use_sliding_window": True},
    "qwen3": _SLIDING | {"use_sliding_window": True},
    "gemma2": _GEMMA | {"attn_logit_softcapping": 2.0, "query_pre_attn_scalar": 16},
    "gemma3_text": _GEMMA,
    "gpt_oss": _SLIDING | _EXPERTS | {"experts_implementation": "eager"},
    "llama4_text": _EXPERTS
    | {"attention_chunk_size": WINDOW, "no_rope_layers": [1, 0], "intermediate_size_mlp": 64},
    "modernbert": {"local_attention": WINDOW, "num_attention_heads": 2, "hidden_size": 128},
}
DECODERS = [family for family in FAMILIES if family != "modernbert"]


def get_dtype(device):
    return torch.bfloat16 if device == "cuda" else torch.float32


def make_model(family, implementation, device="cpu", dtype=None, **changes):
    """The weights depend on the family alone, and are exact in bf16."""
    settings = {
        "vocab_size": VOCABULARY,
        "hidden_size": 64,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 64,
        "tie_word_embeddings": False,
        "pad_token_id": 0,
        "bos_token_id": None,
        "eos_token_id": None,
    }
    kind = transformers.AutoModelForCausalLM
    if family == "modernbert":
        settings |= {"cls_token_id": 1, "sep_token_id": 2}
        kind = transformers.AutoModelForMaskedLM
    config = transformers.AutoConfig.for_model(family, **settings | FAMILIES[family] | changes)
    model = kind.from_config(
        config, attn_implementation=implementation, dtype=dtype or get_dtype(device)
    )
    # The usual small weights would make attention nearly uniform.
    generator = torch.Generator().manual_seed(0)
    for name, weight in model.named_parameters():
        if "norm" not in name:
            values = torch.randn(weight.shape, generator=generator)
            weight.data.copy_((values if "sinks" in name else values / 10).bfloat16())
    return model.to(device).eval()


def assert_matches(run, family, device, *, expected=None, **changes):
    """Compares the tensors of `run(model)` with those of `expected` on eager attention in f32.

    In bf16, the error may be three times that of eager attention in bf16.
    """
    expected = expected or run
    found = run(make_model(family, "swa", device, **changes))
    exact = expected(make_model(family, "eager", device, torch.float32, **changes))
    if get_dtype(device) == torch.float32:
        torch.testing.assert_close(found, exact, rtol=1e-4, atol=1e-4)
        return
    plain = expected(make_model(family, "eager", device, **changes))
    for name, value in exact.items():
        allowed = 3 * (plain[name] - value).norm() + 2**-6 * value.norm()
        assert (found[name] - value).norm() <= allowed, name
