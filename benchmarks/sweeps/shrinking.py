"""Builds a small model and a batch for any class of transformers or diffusers, by the names of its settings."""

import inspect
import re

import torch

WIDTH, HEADS, BATCH, TOKENS, PIXELS = 64, 4, 2, 16, 64

# The first pattern that matches a setting's name gives its value.
_SMALL = [
    (r"(num|n)_(\w+_)?layers?|(en|de)coder_layers|depth|num_blocks", 2),
    (r"(num|n)_(\w+_)?heads?|(en|de)coder_attention_heads", HEADS),
    (r"head_dim|kv_channels|rotary_dim|d_kv|d_head|attention_head_dim", WIDTH // HEADS),
    (r"hidden_size|d_model|n_embd|embed_dim|emb_dim|embedding_size|dim|word_embed_proj_dim", WIDTH),
    (r"(cross|joint)_attention_dim|(caption|pooled)_projection_dim|caption_channels|text_(embed_)?dim", WIDTH),
    (r"\w*intermediate_size\w*|\w*ffn_(dim|hidden_size)|d_ff|n_inner|d_inner|hidden_dim|dff", 2 * WIDTH),
    (r"num_(local_)?experts|n_routed_experts", 8),
    (r"num_experts_per_tok", 2),
    (r"n_group|topk_group", 1),
    (r"(\w+_)?vocab_size", 512),
    (r"image_size", PIXELS),
    (r"sample_size|sample_height|sample_width", 16),
]
_RANDOM = re.compile(r"drop|mask_(time|feature)_prob|jitter")


def _shrunk(name, value):
    if type(value) is float and _RANDOM.search(name):
        return 0.0  # so that losses can be compared
    if type(value) is int and name.endswith(("_token_id", "_index")) and value >= 512:
        return 1 + value % 7
    if type(value) is int:
        return next((min(value, small) for pattern, small in _SMALL if re.fullmatch(pattern, name)), value)
    if isinstance(value, (list, tuple)) and value and all(type(item) is int for item in value):
        if name in ("depths", "layers_per_block", "num_block_repeats"):
            return [1] * len(value)
        if name in ("conv_dim", "block_out_channels", "tdnn_dim"):
            return [32] * len(value)
    return value


def _shrink_config(config):
    layers = getattr(config, "num_hidden_layers", None)
    for name, value in list(vars(config).items()):
        if hasattr(value, "to_dict") and hasattr(value, "model_type"):
            _shrink_config(value)
        elif isinstance(value, list) and name.endswith("_types") and len(value) == layers:
            vars(config)[name] = value[:1] + value[-1:]
        else:
            vars(config)[name] = _shrunk(name, value)
    return config


def _built(build):
    with torch.device("meta"):
        size = sum(parameter.numel() for parameter in build().parameters())
    if size > 30_000_000:
        raise ValueError(f"still has {size:,} parameters")
    return build()


def transformers_model(task, model_type, class_name):
    """Returns the model and the batches that it may take."""
    import transformers

    config = _shrink_config(transformers.AutoConfig.for_model(model_type))
    if getattr(config, "pad_token_id", 0) is None:
        config.pad_token_id = 0
    if getattr(config, "decoder_start_token_id", None) is None and config.is_encoder_decoder:
        config.decoder_start_token_id = 0
    model = _built(lambda: getattr(transformers, class_name)(config))

    ids = torch.randint(10, 30, (BATCH, TOKENS))
    labels = torch.arange(BATCH) % 2 if "CLASSIFICATION" in task else ids
    if model.main_input_name == "pixel_values":
        side = getattr(config, "image_size", PIXELS)
        pixels = torch.randn(BATCH, getattr(config, "num_channels", 3), *[side if type(side) is int else PIXELS] * 2)
        labels = (pixels[:, 0] > 0).long() if "SEGMENTATION" in task else labels
        return model, [{"pixel_values": pixels, "labels": labels}]
    if model.main_input_name == "input_ids":
        mask = torch.ones_like(ids)
        mask[0, -3:] = 0
        batch = {"input_ids": ids, "labels": ids.masked_fill(mask == 0, -100)}
        return model, [{**batch, "attention_mask": mask}, batch]
    bins = next((getattr(config, x) for x in ("num_mel_bins", "input_feat_per_channel") if hasattr(config, x)), 160)
    frames = 2 * getattr(config, "max_source_positions", 32)
    shapes = [(8000,), (64, bins), (bins, frames), (getattr(config, "max_length", 64), bins)]
    labels = labels[:, :4].contiguous() if labels.dim() > 1 else labels
    return model, [{model.main_input_name: torch.randn(BATCH, *shape), "labels": labels} for shape in shapes]


def diffusers_model(class_name):
    import diffusers

    cls = getattr(diffusers, class_name)
    defaults = {name: x.default for name, x in inspect.signature(cls.__init__).parameters.items() if name != "self"}
    settings = {name: _shrunk(name, value) for name, value in defaults.items() if value is not inspect.Parameter.empty}
    model = _built(lambda: cls(**settings))

    first, *others = inspect.signature(model.forward).parameters
    channels = settings.get("in_channels") or settings.get("audio_channels") or 3
    conditions = {
        "timestep": torch.tensor([1, 500]),
        "encoder_hidden_states": torch.randn(BATCH, 8, WIDTH),
        "pooled_projections": torch.randn(BATCH, WIDTH),
        "controlnet_cond": torch.randn(BATCH, 3, 128, 128),
        "img_ids": torch.zeros(16, 3),
        "txt_ids": torch.zeros(8, 3),
    }
    if "DiT" in class_name:
        conditions["class_labels"] = torch.tensor([0, 1])
    conditions = {name: value for name, value in conditions.items() if name in others}
    shapes = [(channels, 16, 16), (channels, 5, 16, 16), (5, channels, 16, 16), (16, channels), (channels, 4096)]
    return model, [{first: torch.randn(BATCH, *shape), **conditions} for shape in shapes]
