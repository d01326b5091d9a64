"""Loading the diffusers pipeline of `vitruv generate`, and refusing one that does not fit the method."""

import inspect
import os
from typing import Any

import diffusers
import torch
from transformers import PreTrainedTokenizerFast

from vitruv.errors import SetupError
from vitruv.harness.contract.settings import flag
from vitruv.isolation.options import IR, OMNIGEN, REFERENCES, GenerateOptions
from vitruv.isolation.pipelines import JOINT, OMNIGEN_PIPELINE, QWEN, refusal_of
from vitruv.models.extras import needing
from vitruv.models.pretrained import SAFELY, loading, pinned

ARGUMENTS = {
    "width": "width",
    "height": "height",
    "steps": "num_inference_steps",
    "guidance": "guidance_scale",
    "image_guidance": "img_guidance_scale",
    "input_size": "max_input_image_size",
}
"""What diffusers calls each option."""


def supported_dtype(device: torch.device) -> str:
    if device.type == "cpu":
        return "float32"
    with torch.cuda.device(device):  # cards before Ampere only emulate bfloat16, slowly and without fused attention
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"


def with_model_defaults(options: GenerateOptions) -> GenerateOptions:
    """For the `references` methods, whose defaults depend on the model. No weights are read."""
    if options.method not in REFERENCES:
        return options
    index = read_index(options)
    is_qwen = index["_class_name"] == QWEN
    if is_qwen and options.input_size:
        raise SetupError("Qwen-Image-Edit resizes every reference to about 1024 x 1024. Leave --input-size out.")
    defaults: dict[str, Any] = {"steps": 50, "guidance": 4.0}
    if index.get("is_distilled"):
        defaults = {"steps": 4, "guidance": 1.0}
    if options.method == "mh-references":
        defaults["strict"] = is_qwen
    return GenerateOptions.parse("generate", defaults | options.model_dump(exclude_none=True, exclude_unset=True), flag)


def load_pipeline(options: GenerateOptions, dtype: str) -> Any:
    is_omnigen = read_index(options)["_class_name"] == OMNIGEN_PIPELINE
    with loading("--model", options.model, _needed(options)):
        source, parts = pinned(options.model), {}
        if is_omnigen:
            # transformers 5's LlamaTokenizer drops the file's normaliser, which changes the ids of every prompt.
            parts["tokenizer"] = PreTrainedTokenizerFast.from_pretrained(options.model, subfolder="tokenizer", **source)
        pipe = diffusers.DiffusionPipeline.from_pretrained(
            options.model, dtype=getattr(torch, dtype), **source, **parts, **SAFELY
        )
    takes = inspect.signature(pipe.__call__).parameters
    if "prompt" not in takes or (options.method in IR and getattr(pipe, "unet", None) is None):
        raise _unfit(options, type(pipe).__name__)
    call = call_arguments(options, pipe)
    if refused := [name for name, key in ARGUMENTS.items() if key in call and key not in takes]:
        raise SetupError(f"A {type(pipe).__name__} has no setting for {flag(refused[0])}. Leave that out.")
    if options.lora:
        _add_lora(pipe, options.lora)
    return pipe


def call_arguments(options: GenerateOptions, pipe: Any) -> dict[str, Any]:
    """The keywords that are the same for every sample."""
    call = {key: getattr(options, name) for name, key in ARGUMENTS.items() if getattr(options, name) is not None}
    if options.method in REFERENCES:
        call.pop("max_input_image_size", None)  # these pipelines are handed pictures of that size
        if type(pipe).__name__ == QWEN:
            call["true_cfg_scale"] = call.pop("guidance_scale")
            if call["true_cfg_scale"] > 1:
                call["negative_prompt"] = " "  # without one, Qwen ignores the scale
    return call


def read_index(options: GenerateOptions) -> dict[str, Any]:
    """The model's `model_index.json`, which shows a wrong class before any weights are downloaded."""
    with loading("--model", options.model, _needed(options)):
        index: dict[str, Any] = diffusers.DiffusionPipeline.load_config(options.model, **pinned(options.model))
        name = index["_class_name"]
    if (options.method in OMNIGEN and name != OMNIGEN_PIPELINE) or (options.method in REFERENCES and name not in JOINT):
        raise _unfit(options, name)
    return index


def _needed(options: GenerateOptions) -> str:
    if options.method in OMNIGEN:
        return "an OmniGen pipeline in diffusers' format"
    if options.method in REFERENCES:
        return "a FLUX.2 or Qwen-Image-Edit pipeline in diffusers' format"
    if options.method in IR:
        return "a text-to-image pipeline with a UNet, such as SDXL, in diffusers' format"
    return "a text-to-image pipeline in diffusers' format"


def _unfit(options: GenerateOptions, name: str) -> SetupError:
    problem = f"--model {options.model} is a {name}, and {options.method} needs {_needed(options)}."
    if name in JOINT:
        return SetupError(f"{problem} Use --method mh-references or --method references.")
    if name == OMNIGEN_PIPELINE:
        return SetupError(f"{problem} Use --method mh-omnigen or --method omnigen.")
    if options.method in REFERENCES:
        return SetupError(f"{problem} vitruv {refusal_of(name)}.")
    return SetupError(problem)


def _add_lora(pipe: Any, name: str) -> None:
    if not hasattr(pipe, "load_lora_weights"):
        raise SetupError(f"diffusers loads no LoRA into a {type(pipe).__name__}. Leave --lora out.")
    with needing("generate", "--lora"):
        import peft  # noqa: F401
    source, file = os.path.split(os.path.abspath(name)) if os.path.isfile(name) else (name, None)
    with loading("--lora", name, f"a LoRA for a {type(pipe).__name__}"):
        if file and not file.endswith(".safetensors"):  # diffusers would read it as a pickle
            raise ValueError("it is no .safetensors file")
        pipe.load_lora_weights(source, weight_name=file, use_safetensors=True)
        if not pipe.get_list_adapters():  # diffusers only logs this, and would go on without the LoRA
            raise ValueError("none of its weights belongs to a layer of --model")
