"""Perplexity of a model that sees only a window, without and with sink tokens.

This is the experiment of StreamingLLM (arXiv 2309.17453). It needs transformers and matplotlib.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import torch
from tqdm import tqdm
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

from swa.transformers import StreamingCache

PIECE = 512


@torch.no_grad()
def measure_losses(
    model: PreTrainedModel, tokens: torch.Tensor, cache: StreamingCache, label: str
) -> torch.Tensor:
    """The loss on each token but the first."""
    pieces = list(zip(tokens[:-1].split(PIECE), tokens[1:].split(PIECE), strict=True))
    losses = []
    for piece, following in tqdm(pieces, label):
        logits = model(piece[None], past_key_values=cache).logits[0]
        losses.append(
            torch.nn.functional.cross_entropy(logits.float(), following, reduction="none")
        )
    return torch.cat(losses).cpu()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a long text, in UTF-8")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=32768, help="how many to read at most")
    parser.add_argument("--window", type=int, default=1024)
    parser.add_argument("--plot", type=Path, default=Path("perplexity.png"))
    arguments = parser.parse_args()
    try:
        text = arguments.text.read_text(encoding="utf-8")
    except (OSError, UnicodeError) as error:
        parser.error(f"cannot read '{arguments.text}': {error}")

    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    tokens = torch.tensor(tokenizer(text, verbose=False).input_ids[: arguments.tokens])
    full = arguments.window + 4
    if not 0 < arguments.window < len(tokens) - 5:
        parser.error(
            f"--window is {arguments.window}; expected 1 to {len(tokens) - 6} for this text"
        )
    device, dtype = (
        ("cuda", torch.bfloat16) if torch.cuda.is_available() else ("cpu", torch.float32)
    )
    model = AutoModelForCausalLM.from_pretrained(
        arguments.model, attn_implementation="swa", dtype=dtype
    ).to(device)

    for sinks in (0, 4):
        label = f"window of {arguments.window} and {sinks} sinks"
        cache = StreamingCache(arguments.window, sinks)
        losses = measure_losses(model, tokens.to(device), cache, label)
        perplexity = losses[full:].mean().exp()
        print(f"{label}: perplexity {perplexity:.2f} on tokens {full} to {len(losses)}")
        pieces = losses.split(PIECE)
        ends = torch.tensor([len(piece) for piece in pieces]).cumsum(0)
        plt.semilogy(ends, [piece.mean().exp() for piece in pieces], label=label)
    plt.xlabel("tokens read")
    plt.ylabel("perplexity")
    plt.legend()
    plt.savefig(arguments.plot)


if __name__ == "__main__":
    main()
