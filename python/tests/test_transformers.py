import pytest
import torch
import transformers
from models import DECODERS, FAMILIES, VOCABULARY, assert_matches, make_model
from transformers import masking_utils

LENGTH = 21
PADDINGS = {
    "none": ["1" * 21] * 3,
    "left": ["1" * 21, "0" * 3 + "1" * 18, "0" * 17 + "1" * 4],
    "right": ["1" * 21, "1" * 18 + "0" * 3, "1" * 4 + "0" * 17],
    "gaps": ["1" * 21, "001111100011111101111", "110000000000011111111"],
}
PACKED = [[11, 1, 9], [4, 17]]


def make_batch(padding, device):
    mask = torch.tensor([[int(c) for c in row] for row in PADDINGS[padding]], device=device)
    return torch.randint(3, VOCABULARY, mask.shape).to(device) * mask, mask


def differentiate(model, logits):
    """The logits of `[tokens, vocabulary]`, and the gradients of a loss on them."""
    labels = torch.arange(len(logits), device=logits.device) % VOCABULARY
    torch.nn.functional.cross_entropy(logits.float(), labels, reduction="sum").backward()
    gradients = {name: x.grad for name, x in model.named_parameters() if x.grad is not None}
    # Between two experts, the gradient of a router's bias is a single number. Either side's
    # rounding error in it may cancel by chance, so it is judged as a column of the weights.
    for name in [name for name in gradients if name.endswith("router.bias")]:
        weights = name.replace("bias", "weight")
        gradients[weights] = torch.column_stack([gradients[weights], gradients.pop(name)])
    return gradients | {"logits": logits.detach()}


def train_on(padding, device):
    tokens, mask = make_batch(padding, device)
    return lambda model: differentiate(model, model.train()(tokens, mask).logits[mask.bool()])


@pytest.mark.parametrize("padding", ["none", "left", "right"])
@pytest.mark.parametrize("family", FAMILIES)
def test_training(family, padding, device):
    assert_matches(train_on(padding, device), family, device)


@pytest.mark.parametrize("family", ["gpt_oss", "modernbert"])
def test_padding_between_tokens(family, device):
    assert_matches(train_on("gaps", device), family, device)


def test_checkpointing(device):
    train = train_on("left", device)

    def run(model):
        model.gradient_checkpointing_enable()
        return train(model)

    assert_matches(run, "mistral", device)


def make_packed(device):
    positions = torch.stack([torch.cat([torch.arange(n) for n in row]) for row in PACKED])
    return torch.randint(3, VOCABULARY, positions.shape).to(device), positions.to(device)


@pytest.mark.parametrize("family", ["llama", "mistral", "gemma2", "llama4_text"])
def test_packing_in_the_mask(family, device):
    tokens, positions = make_packed(device)

    def run(model):
        logits = model(tokens, position_ids=positions, use_cache=False).logits
        return differentiate(model, logits.flatten(0, 1))

    assert_matches(run, family, device)


@pytest.mark.parametrize(
    ("family", "has_offsets"),
    [(family, True) for family in FAMILIES]
    # Llama 4 and ModernBERT keep the positions from their attention.
    + [(family, False) for family in DECODERS if family != "llama4_text"],
)
def test_packed_sequences_do_not_see_each_other(family, has_offsets, device):
    tokens, positions = make_packed(device)
    lengths = [n for row in PACKED for n in row]
    offsets = torch.tensor([0, *lengths], device=device).cumsum(0).int()
    more = {"cu_seq_lens_q": offsets, "cu_seq_lens_k": offsets} if has_offsets else {}

    def packed(model):
        logits = model(tokens, position_ids=positions, **more).logits
        return differentiate(model, logits.flatten(0, 1))

    def apart(model):
        logits = [model(x[None]).logits[0] for x in tokens.flatten().split(lengths)]
        return differentiate(model, torch.cat(logits))

    assert_matches(packed, family, device, expected=apart)


@pytest.mark.parametrize("family", ["modernbert", "llama4_text"])
def test_positions_that_attention_never_gets_mean_what_they_do_to_eager(family, device):
    tokens, positions = make_packed(device)

    def run(model):
        return differentiate(model, model(tokens, position_ids=positions).logits.flatten(0, 1))

    assert_matches(run, family, device)


def check_generation(family, padding, device, prompt=LENGTH, **options):
    tokens, mask = (x[:, -prompt:] for x in make_batch(padding, device))
    options = {"attention_mask": mask, "max_new_tokens": 12, "disable_compile": True} | options
    greedy = make_model(family, "eager", device, torch.float32).generate(
        tokens, **options | {"disable_compile": True, "compile_config": None}
    )

    def run(model):
        # Following one text keeps a near tie in bf16 from changing all later steps.
        def follow(row, text):
            return [greedy[row, len(text)].item()]

        result = model.generate(
            tokens,
            prefix_allowed_tokens_fn=follow,
            output_logits=True,
            return_dict_in_generate=True,
            **options,
        )
        # A prompt that ends in padding takes its first token from a row that means nothing.
        logits = torch.stack(result.logits, 1)[:, int(padding == "right") :]
        if model.dtype == torch.float32:
            assert torch.equal(logits.argmax(-1), greedy[:, -logits.shape[1] :])
        return {"logits": logits}

    assert_matches(run, family, device)


@pytest.mark.parametrize(("padding", "prompt"), [("none", 5), ("left", 5), ("left", LENGTH)])
@pytest.mark.parametrize(
    ("family", "cache"),
    [(family, "dynamic") for family in DECODERS]
    # For Llama 4, `generate` fails to make a static cache's mask, under any attention.
    + [(family, "static") for family in DECODERS if family != "llama4_text"],
)
def test_generation(family, padding, prompt, cache, device):
    check_generation(family, padding, device, prompt, cache_implementation=cache)


@pytest.mark.parametrize("family", ["llama", "gpt_oss"])
def test_generation_after_right_padding(family, device):
    check_generation(family, "right", device)


@pytest.mark.parametrize("family", ["llama", "qwen3"])
def test_compiled_generation(family, device):
    mode = {"backend": "eager", "mode": None} if device == "cpu" else {}
    config = transformers.CompileConfig(fullgraph=True, **mode)
    config._compile_all_devices = True
    torch.compiler.reset()
    options = {"cache_implementation": "static", "compile_config": config, "disable_compile": False}
    check_generation(family, "left", device, **options)


@pytest.mark.parametrize("cache", ["dynamic", "static", "unbounded"])
@pytest.mark.parametrize("family", ["gpt_oss", "llama4_text"])
def test_prompt_in_pieces(family, cache, device):
    tokens, mask = make_batch("left", device)

    @torch.no_grad()
    def run(model):
        past = {
            "dynamic": transformers.DynamicCache(config=model.config),
            "static": transformers.StaticCache(model.config, 32),
            "unbounded": transformers.DynamicCache(),
        }[cache]
        logits = [
            model(tokens[:, start:end], mask[:, :end], past_key_values=past).logits
            for start, end in [(0, 3), (3, 6), (6, 13), (13, LENGTH)]
        ]
        return {"logits": torch.cat(logits, 1)[mask.bool()]}

    assert_matches(run, family, device)


def test_compiled_training(device):
    tokens, _ = make_batch("none", device)

    def run(model):
        compiled = torch.compile(model, backend="aot_eager")
        return differentiate(model, compiled(tokens, use_cache=False).logits.flatten(0, 1))

    def plain(model):
        return differentiate(model, model(tokens).logits.flatten(0, 1))

    assert_matches(run, "mistral", device, expected=plain)


@pytest.mark.parametrize(
    ("family", "changes", "arguments", "message"),
    [
        ("llama", {"attention_dropout": 0.1}, {}, "attention dropout, which is 0.1"),
        ("llama", {}, {"output_attentions": True}, "returned attention weights"),
        ("llama", {}, {"attention_mask": torch.ones(3, 1, 21, 21)}, r"arbitrary mask.*\[3, 1,"),
        ("llama", {}, {"attention_mask": torch.ones(2, 21)}, r"\[2, 21\] for a batch of 3"),
        ("llama", {}, {"position_bias": torch.ones(21, 21)}, "'position_bias'"),
        ("llama", {}, {"cu_seq_lens_q": torch.tensor([0, 63])}, "together with padding"),
        ("llama4_text", {}, {}, "chunked attention with padding between"),
        ("gemma3_text", {"use_bidirectional_attention": True}, {}, "the mask function"),
    ],
)
def test_refusals(family, changes, arguments, message):
    tokens, mask = make_batch("gaps", "cpu")
    model = make_model(family, "swa", **changes).train()
    with pytest.raises(ValueError, match=message):
        model(tokens, **{"attention_mask": mask} | arguments)


def test_blocks_of_images():
    config = make_model("llama", "swa").config
    arguments = config, torch.empty(1, 4, 0), None, None
    blocks = torch.tensor([[-1, -1, -1, -1]])
    assert masking_utils.create_causal_mask(*arguments, block_sequence_ids=blocks).causal
    blocks[0, 1:3] = 0
    with pytest.raises(ValueError, match="union of a mask with 'blockwise_overlay'"):
        masking_utils.create_causal_mask(*arguments, block_sequence_ids=blocks)
