"""Real diffusers pipelines with tiny random weights. `.save_pretrained(folder)` makes one a `--model`.

vitruv generate --gt BENCH --out DIR --model FOLDER --method omnigen --width 64 --height 48 --steps 2 --input-size 32
"""

import torch
from diffusers import (
    AutoencoderKL,
    DDIMScheduler,
    FlowMatchEulerDiscreteScheduler,
    OmniGenPipeline,
    OmniGenTransformer2DModel,
    StableDiffusionXLPipeline,
    UNet2DConditionModel,
)
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection, PreTrainedTokenizerFast

WORDS = "<unk> <s> </s> a and man woman person people park beach red blue short long hair is . ,"


def tokenizer(**settings):
    words = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS.split())}, unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    return PreTrainedTokenizerFast(tokenizer_object=words, unk_token="<unk>", pad_token="</s>", **settings)


def vae():
    """Four blocks, as OmniGen's processor takes a token for 16 pixels."""
    return AutoencoderKL(
        block_out_channels=(4,) * 4,
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        norm_num_groups=1,
        mid_block_add_attention=False,
    )


def omnigen_transformer(layers, width, heads, mlp, **more):
    half = width // heads // 2
    settings = {"vocab_size": len(WORDS.split()), "pad_token_id": 2, "time_step_dim": 32, "pos_embed_max_size": 64}
    return OmniGenTransformer2DModel(
        hidden_size=width,
        num_attention_heads=heads,
        num_key_value_heads=heads,
        intermediate_size=mlp,
        num_layers=layers,
        rope_scaling={"short_factor": [1.0] * half, "long_factor": [2.0] * half},
        **settings | more,
    )


def tiny_omnigen(layers=2, width=32, heads=2, mlp=64, **more):
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        transformer = omnigen_transformer(layers, width, heads, mlp, **more).eval()
        scheduler = FlowMatchEulerDiscreteScheduler(invert_sigmas=True, num_train_timesteps=1)
        pipe = OmniGenPipeline(transformer, scheduler, vae().eval(), tokenizer())
    pipe.set_progress_bar_config(disable=True)
    return pipe


def tiny_sdxl(depths=(1, 1, 2)):
    """SDXL's block layout. With depths (1, 2, 10) it also has SDXL's 70 self-attention layers."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        unet = UNet2DConditionModel(
            sample_size=8,
            block_out_channels=(8, 8, 16),
            down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
            up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
            transformer_layers_per_block=depths,
            attention_head_dim=2,
            norm_num_groups=2,
            cross_attention_dim=16,
            use_linear_projection=True,
            addition_embed_type="text_time",
            addition_time_embed_dim=4,
            projection_class_embeddings_input_dim=6 * 4 + 8,
        )
        sizes = {"hidden_size": 8, "intermediate_size": 8, "projection_dim": 8, "vocab_size": len(WORDS.split())}
        text = CLIPTextConfig(num_hidden_layers=2, num_attention_heads=2, bos_token_id=1, eos_token_id=2, **sizes)
        encoders = CLIPTextModel(text).eval(), CLIPTextModelWithProjection(text).eval()
        tokenizers = tokenizer(model_max_length=32), tokenizer(model_max_length=32)
        pipe = StableDiffusionXLPipeline(vae().eval(), *encoders, *tokenizers, unet.eval(), DDIMScheduler())
    pipe.set_progress_bar_config(disable=True)
    return pipe
