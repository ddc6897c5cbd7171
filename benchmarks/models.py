"""Times models of Transformers on swa and on each other attention that they can load.

Each model and task has a process. They warm up together, since that is mostly compiling, and then
take turns on the GPU. Within a turn the implementations alternate, and repeat the same step.
"""

import argparse
import copy
import functools
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch

#: The layers of gpt-oss-20b and of Mistral-7B.
MODELS: dict[str, dict[str, Any]] = {"gpt_oss": {"num_local_experts": 32}, "mistral": {}}
# A small vocabulary keeps the head from outweighing a few layers.
_SHARED = {"num_hidden_layers": 4, "vocab_size": 32000}
IMPLEMENTATIONS = (
    *("swa", "eager", "sdpa", "flex_attention"),
    *("flash_attention_2", "flash_attention_3", "flash_attention_4"),
)
_WARM_UPS = 3

Step = Callable[[], object]


def prepare_training(model: Any, tokens: torch.Tensor) -> Step:
    def step() -> None:
        model(tokens, labels=tokens, use_cache=False).loss.backward()
        model.zero_grad()

    model.train()
    return step


def prepare_prefill(model: Any, tokens: torch.Tensor) -> Step:
    return torch.no_grad()(lambda: model(tokens, logits_to_keep=1).past_key_values)


def prepare_decode(model: Any, tokens: torch.Tensor) -> Step:
    cache: Any = prepare_prefill(model, tokens)()

    @torch.no_grad()
    def step() -> None:
        # A layer replaces its tensors rather than writing to them.
        past = copy.copy(cache)
        past.layers = [copy.copy(layer) for layer in cache.layers]
        model(tokens[:, -1:], past_key_values=past)

    return step


#: How to make a step, its tokens, and how often to time it.
TASKS: dict[str, tuple[Callable[[Any, torch.Tensor], Step], int, int]] = {
    "training": (prepare_training, 8192, 15),
    "prefill": (prepare_prefill, 16384, 9),
    "decode": (prepare_decode, 8192, 31),
}


def make_model(name: str, device: str, **changes: Any) -> Any:
    # It takes seconds, which the process that starts the others need not wait.
    import transformers

    import swa.transformers  # noqa: F401

    config = transformers.AutoConfig.for_model(name, **MODELS[name] | _SHARED | changes)
    with torch.device(device):
        model = transformers.AutoModelForCausalLM.from_config(  # type: ignore[no-untyped-call]
            config, attn_implementation="swa", dtype=torch.bfloat16
        )
    return model.eval()


def keep_block_masks() -> None:
    """Spares FlexAttention its masks, which take a minute to compile and then time in each step."""
    from transformers.masking_utils import AttentionMaskInterface, flex_attention_mask

    masks = {}

    def find(**arguments: Any) -> Any:
        key = tuple(arguments.get(name) for name in ("q_length", "kv_length", "local_size"))
        if key not in masks:
            with torch.compiler.set_stance("force_eager"):
                masks[key] = flex_attention_mask(**arguments)
        return masks[key]

    AttentionMaskInterface.register("flex_attention", find)


def warm_up(model: Any, step: Step, implementations: list[str]) -> list[str]:
    """Returns the implementations that run."""
    running = []
    for name in implementations:
        try:
            model.set_attn_implementation(name)
            for _ in range(_WARM_UPS):
                step()
            running.append(name)
        except Exception as error:
            # Transformers refuses an implementation with errors of several types.
            if name == "swa":
                raise
            reason = str(error).strip().partition("\n")[0][:120]
            print(f"{model.config.model_type}, {name}: {reason}", file=sys.stderr)
    return running


def time_steps(model: Any, step: Step, implementations: list[str], rounds: int) -> dict[str, float]:
    """The median milliseconds of a step, until the device has finished it."""
    wait = torch.get_device_module(model.device).synchronize
    times: dict[str, list[float]] = {name: [] for name in implementations}
    for _ in range(rounds):
        for name in implementations:
            model.set_attn_implementation(name)
            wait()
            start = time.perf_counter()
            step()
            wait()
            times[name].append((time.perf_counter() - start) * 1e3)
    return {name: statistics.median(each) for name, each in times.items()}


def _measure(job: tuple[str, str], implementations: list[str], ready: Any, turn: Any) -> str:
    (name, task), (prepare, length, rounds) = job, TASKS[job[1]]
    try:
        model = make_model(name, "cuda")
        keep_block_masks()
        step = prepare(model, torch.randint(model.config.vocab_size, (1, length), device="cuda"))
        # Eager attention holds all scores, which at these lengths exceed the GPU's memory.
        wanted = [each for each in implementations if each != "eager" or task == "decode"]
        running = warm_up(model, step, wanted)
        print(f"{name}, {task}: ready", file=sys.stderr)
    finally:
        ready.wait()
    with turn:
        times = time_steps(model, step, running, rounds)
    cells = [f"{times[each]:.2f}" if each in times else "-" for each in implementations]
    return f"| {name} | {task} | {length} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m benchmarks.models", description=__doc__)
    for option, choices in (("models", MODELS), ("tasks", TASKS), ("peers", IMPLEMENTATIONS[1:])):
        parser.add_argument(f"--{option}", nargs="+", choices=choices, default=list(choices))
    options = parser.parse_args()
    if not torch.cuda.device_count():
        parser.error("PyTorch finds no GPU")

    implementations = ["swa", *options.peers]
    jobs = [(name, task) for name in options.models for task in options.tasks]
    print(f"| Model | Task | Tokens | {' | '.join(implementations)} |")
    print("|---|---|---:|" + "---:|" * len(implementations))
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(jobs), context) as pool:
        ready, turn = manager.Barrier(len(jobs)), manager.Lock()
        measure = functools.partial(
            _measure, implementations=implementations, ready=ready, turn=turn
        )
        for row in pool.map(measure, jobs):
            print(row, flush=True)
    print(f"\nMilliseconds on {torch.cuda.get_device_name()}")


if __name__ == "__main__":
    main()
