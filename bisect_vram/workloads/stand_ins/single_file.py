"""A diffusion model's tensors under the names that its makers' code gives them, as single-file checkpoints have."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from ..fixtures.files import Shapes

#: Each pattern and its replacement, applied in turn. Tensors that get the same name are stacked, as q, k and v are.
_Renames = Sequence[tuple[str, str | Callable[[re.Match[str]], str]]]

_UNET: _Renames = (
    (r"^time_embedding.linear_(\d)", lambda m: f"time_embed.{2 * int(m[1]) - 2}"),
    (r"^add_embedding.linear_(\d)", lambda m: f"label_emb.0.{2 * int(m[1]) - 2}"),
    (r"^conv_in", "input_blocks.0.0"),
    (r"^conv_norm_out", "out.0"),
    (r"^conv_out", "out.2"),
    (r"(resnets.\d).(norm|conv)([12])", r"\1.<\2\3>"),
    *{"<norm1>": "in_layers.0", "<conv1>": "in_layers.2", "<norm2>": "out_layers.0", "<conv2>": "out_layers.3"}.items(),
    ("time_emb_proj", "emb_layers.1"),
    ("conv_shortcut", "skip_connection"),
    (r"^down_blocks.(\d).downsamplers.0.conv", lambda m: f"input_blocks.{3 * int(m[1]) + 3}.0.op"),
    (r"^down_blocks.(\d).(\w+).(\d)", lambda m: f"input_blocks.{3 * int(m[1]) + int(m[3]) + 1}.{m[2]}"),
    (r"^up_blocks.(\d).upsamplers.0", lambda m: f"output_blocks.{3 * int(m[1]) + 2}.2"),
    (r"^up_blocks.(\d).(\w+).(\d)", lambda m: f"output_blocks.{3 * int(m[1]) + int(m[3])}.{m[2]}"),
    (r"^mid_block.resnets.(\d)", lambda m: f"middle_block.{2 * int(m[1])}"),
    (r"^mid_block.attentions.0", "middle_block.1"),
    ("resnets", "0"),
    ("attentions", "1"),
)
#: Before SDXL, the first block on the way up has no attention, so its upsampler comes second.
_EARLY_UNET: _Renames = (*_UNET, (r"^output_blocks.2.2", "output_blocks.2.1"))
_VAE: _Renames = (
    ("conv_shortcut", "nin_shortcut"),
    ("conv_norm_out", "norm_out"),
    (r"mid_block.resnets.(\d)", lambda m: f"mid.block_{int(m[1]) + 1}"),
    ("mid_block.attentions.0", "mid.attn_1"),
    ("group_norm", "norm"),
    (r"to_([qkv])\b", r"\1"),
    ("to_out.0", "proj_out"),
    ("down_blocks", "down"),
    (r"up_blocks.(\d)", lambda m: f"up.{3 - int(m[1])}"),
    ("resnets", "block"),
    ("samplers.0", "sample"),
)
_OPEN_CLIP: _Renames = (
    ("text_model.encoder.layers", "transformer.resblocks"),
    ("text_model.embeddings.position_embedding.weight", "positional_embedding"),
    ("text_model.embeddings.", ""),
    ("text_model.final_layer_norm", "ln_final"),
    ("text_projection.weight", "text_projection"),
    ("layer_norm", "ln_"),
    ("fc1", "c_fc"),
    ("fc2", "c_proj"),
    (r"self_attn.[qkv]_proj.", "attn.in_proj_"),
    ("self_attn", "attn"),
)
_LAST_LAYER: _Renames = (("^proj_out", "final_layer.linear"), ("^norm_out.linear", "final_layer.adaLN_modulation.1"))
#: In a block that has a stream for the image and one for the text, these call them ``img`` and ``txt``.
_TWO_STREAMS: _Renames = (
    (r"norm1.linear", "img_mod.lin"),
    (r"norm1_context.linear", "txt_mod.lin"),
    (r"attn.add_[qkv]_proj", "txt_attn.qkv"),
    (r"attn.to_add_out", "txt_attn.proj"),
    (r"attn.norm_added_", "txt_attn.norm_"),
    (r"^(transformer_blocks.\d+).attn", r"\1.img_attn"),
    (r"to_[qkv]\b", "qkv"),
    ("to_out.0", "proj"),
    (r"ff.net.(\d)(.proj)?", r"img_mlp.\1"),
    (r"ff_context.net.(\d)(.proj)?", r"txt_mlp.\1"),
)
_FLUX: _Renames = (
    *_LAST_LAYER,
    *_TWO_STREAMS,
    ("time_text_embed.timestep_embedder", "time_in"),
    ("time_text_embed.text_embedder", "vector_in"),
    ("time_text_embed.guidance_embedder", "guidance_in"),
    ("linear_1", "in_layer"),
    ("linear_2", "out_layer"),
    ("context_embedder", "txt_in"),
    ("x_embedder", "img_in"),
    ("norm.linear", "modulation.lin"),
    (r"\.(attn.qkv|proj_mlp)", ".linear1"),
    (r"\.proj_out", ".linear2"),
    (r"\.attn\.", "."),
    ("norm_q.weight", "norm.query_norm.scale"),
    ("norm_k.weight", "norm.key_norm.scale"),
    ("^transformer_blocks", "double_blocks"),
    ("^single_transformer_blocks", "single_blocks"),
)
_SD3: _Renames = (
    *_LAST_LAYER,
    *_TWO_STREAMS,
    ("pos_embed.pos_embed", "pos_embed"),
    ("pos_embed.proj", "x_embedder.proj"),
    ("time_text_embed.timestep_embedder", "t_embedder"),
    ("time_text_embed.text_embedder", "y_embedder"),
    (r"linear_(\d)", lambda m: f"mlp.{2 * int(m[1]) - 2}"),
    (r"_mlp.(\d)", lambda m: f"_mlp.fc{int(m[1]) // 2 + 1}"),
    ("mod.lin", "adaLN_modulation.1"),
    (r"norm_([qk])\b", r"ln_\1"),
    ("img_", "x_block."),
    ("txt_", "context_block."),
    ("^transformer_blocks", "joint_blocks"),
)
_BY_CLASS = {"AutoencoderKL": _VAE, "FluxTransformer2DModel": _FLUX, "SD3Transformer2DModel": _SD3}
_DENOISER, _FIRST_STAGE = "model.diffusion_model.", ("first_stage_model.", _VAE)
#: The parts that a pipeline's file holds, each with its prefix. The others come as files of their own.
_PIPELINES: dict[str, dict[str, tuple[str, _Renames]]] = {
    "StableDiffusionPipeline": {
        "unet": (_DENOISER, _EARLY_UNET),
        "vae": _FIRST_STAGE,
        "text_encoder": ("cond_stage_model.transformer.", ()),
    },
    "StableDiffusionXLPipeline": {
        "unet": (_DENOISER, _UNET),
        "vae": _FIRST_STAGE,
        "text_encoder": ("conditioner.embedders.0.transformer.", ()),
        "text_encoder_2": ("conditioner.embedders.1.model.", _OPEN_CLIP),
    },
    "StableDiffusion3Pipeline": {"transformer": (_DENOISER, _SD3), "vae": _FIRST_STAGE},
    "FluxPipeline": {"transformer": ("", _FLUX)},
}


def of_model(kind: str, shapes: Shapes) -> Shapes:
    return _renamed(shapes, "", _BY_CLASS.get(kind, ()))


def of_pipeline(kind: str, parts: dict[str, Shapes]) -> Shapes | None:
    """None for a pipeline whose single file we do not know."""
    if kind not in _PIPELINES or not parts.keys() >= _PIPELINES[kind].keys():
        return None
    shapes: Shapes = {}
    for part, (prefix, renames) in _PIPELINES[kind].items():
        if parts[part].get("text_model.final_layer_norm.weight") == (1024,):  # Stable Diffusion 2
            prefix, renames = "cond_stage_model.model.", _OPEN_CLIP
        tensors = {name: shape for name, shape in parts[part].items() if not name.endswith("position_ids")}
        if part.startswith("text_encoder"):
            tensors |= {"logit_scale": ()} if renames else {"text_model.embeddings.position_ids": (1, 77)}
        shapes |= _renamed(tensors, prefix, renames)
    return shapes


def _renamed(shapes: Shapes, prefix: str, renames: _Renames) -> Shapes:
    renamed: Shapes = {}
    for name, shape in shapes.items():
        for pattern, replacement in renames:
            name = re.sub(pattern, replacement, name)
        if "mid.attn_1" in name and len(shape) == 2:  # The VAE's attention was made of convolutions.
            shape = (*shape, 1, 1)
        name = prefix + name
        renamed[name] = (renamed[name][0] + shape[0], *shape[1:]) if name in renamed else shape
    return renamed
