"""FLUX.2 and Qwen-Image-Edit pipelines with tiny random weights, and their real text encoders."""

import diffusers
import torch
import transformers
from tiny_pipelines import WORDS
from tokenizers import Tokenizer, models, pre_tokenizers

VISION = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>", "<|video_pad|>", "[IMG]", "[IMG_BREAK]", "[IMG_END]"]
IDS = {word: index for index, word in enumerate(WORDS.split() + VISION)}
CHAT = "{% for m in messages %}{{ m.content if m.content is string else m.content[0].text }} {% endfor %}"
ATTENTION = {"in_channels": 16, "attention_head_dim": 16, "num_attention_heads": 2}
LANGUAGE = {"vocab_size": len(IDS), "intermediate_size": 8, "num_attention_heads": 2, "num_key_value_heads": 2}


def tiny_flux(klein=True, double=1, single=0, distilled=False, text_layers=None):
    """With few `text_layers` it is quicker, and a call needs `text_encoder_out_layers` within them."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        transformer = diffusers.Flux2Transformer2DModel(
            num_layers=double,
            num_single_layers=single,
            joint_attention_dim=24,
            axes_dims_rope=(4, 4, 4, 4),
            timestep_guidance_channels=16,
            guidance_embeds=not klein,
            **ATTENTION,
        )
        vae = diffusers.AutoencoderKLFlux2(
            block_out_channels=(4,) * 4, layers_per_block=1, norm_num_groups=1, latent_channels=4
        )
        vae.bn.running_mean.normal_()
        vae.bn.running_var.uniform_(0.5, 2)
        language = LANGUAGE | {"hidden_size": 8, "head_dim": 4}
        if klein:
            config = transformers.Qwen3Config(num_hidden_layers=text_layers or 28, **language)
            encoder = transformers.Qwen3ForCausalLM(config)
            pipe = diffusers.Flux2KleinPipeline(_scheduler(), vae, encoder, _tokenizer(), transformer, distilled)
        else:
            vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
            config = transformers.Mistral3Config(
                text_config={"model_type": "mistral", "num_hidden_layers": text_layers or 31, **language},
                vision_config=vision,
            )
            encoder = transformers.Mistral3ForConditionalGeneration(config)
            processor = transformers.PixtralProcessor(
                transformers.PixtralImageProcessor(), _tokenizer(), chat_template=CHAT
            )
            pipe = diffusers.Flux2Pipeline(_scheduler(), vae, encoder, processor, transformer)
    return _ready(pipe)


def tiny_qwen(layers=1):
    """Its references are 1024 x 1024 unless the pipeline module's two sizes are patched."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        transformer = diffusers.QwenImageTransformer2DModel(
            num_layers=layers, out_channels=4, joint_attention_dim=16, axes_dims_rope=(8, 4, 4), **ATTENTION
        )
        vae = diffusers.AutoencoderKLQwenImage(
            base_dim=4,
            z_dim=4,
            dim_mult=[1] * 4,
            num_res_blocks=1,
            latents_mean=[0.1, 0.0, -0.2, 0.3],
            latents_std=[0.1, 0.2, 0.3, 0.4],
        )
        rope = {"rope_type": "default", "mrope_section": [1, 1, 2], "rope_theta": 1e4}
        text = {
            "hidden_size": 16,
            "num_hidden_layers": 1,
            "rope_parameters": rope,
            "bos_token_id": 1,
            "eos_token_id": 2,
        }
        config = transformers.Qwen2_5_VLConfig(
            text_config=LANGUAGE | text,
            vision_config={
                "depth": 1,
                "hidden_size": 16,
                "intermediate_size": 8,
                "num_heads": 2,
                "out_hidden_size": 16,
            },
            image_token_id=IDS["<|image_pad|>"],
            video_token_id=IDS["<|video_pad|>"],
            vision_start_token_id=IDS["<|vision_start|>"],
            vision_end_token_id=IDS["<|vision_end|>"],
        )
        encoder = transformers.Qwen2_5_VLForConditionalGeneration(config)
        processor = transformers.Qwen2VLProcessor(
            transformers.Qwen2VLImageProcessor(), _tokenizer(), transformers.Qwen2VLVideoProcessor()
        )
        pipe = diffusers.QwenImageEditPlusPipeline(_scheduler(), vae, encoder, _tokenizer(), processor, transformer)
    return _ready(pipe)


def _tokenizer():
    """Splitting at punctuation makes Qwen's instructions at least the 64 tokens that its pipeline drops."""
    words = Tokenizer(models.WordLevel(IDS, unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, unk_token="<unk>", pad_token="</s>", extra_special_tokens=VISION, chat_template=CHAT
    )


def _scheduler():
    return diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True)


def _ready(pipe):
    for model in (pipe.transformer, pipe.vae, pipe.text_encoder):
        model.eval()
    pipe.set_progress_bar_config(disable=True)
    return pipe
