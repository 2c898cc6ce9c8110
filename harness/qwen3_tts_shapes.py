"""The names and shapes of the tensors that a config implies, written apart from the loader."""


def affine(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def layers(name, config, extras):
    width, hidden, size = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    asking, shared = size * config["num_attention_heads"], size * config["num_key_value_heads"]
    layer = extras | {
        "input_layernorm.weight": (width,),
        "post_attention_layernorm.weight": (width,),
        "self_attn.q_proj.weight": (asking, width),
        "self_attn.k_proj.weight": (shared, width),
        "self_attn.v_proj.weight": (shared, width),
        "self_attn.o_proj.weight": (width, asking),
        "mlp.gate_proj.weight": (hidden, width),
        "mlp.up_proj.weight": (hidden, width),
        "mlp.down_proj.weight": (width, hidden),
    }
    numbers = range(config["num_hidden_layers"])
    found = {f"{name}.layers.{n}.{part}": shape for n in numbers for part, shape in layer.items()}
    return found | {f"{name}.norm.weight": (width,)}


def model_shapes(config):
    talker = config["talker_config"]
    predictor, inner = talker["code_predictor_config"], "talker.code_predictor"
    width, text = talker["hidden_size"], talker["text_hidden_size"]
    found = {
        "talker.model.text_embedding.weight": (talker["text_vocab_size"], text),
        "talker.model.codec_embedding.weight": (talker["vocab_size"], width),
        "talker.codec_head.weight": (talker["vocab_size"], width),
        **affine("talker.text_projection.linear_fc1", text, text),
        **affine("talker.text_projection.linear_fc2", width, text),
    }
    for name, sizes in (("talker", talker), (inner, predictor)):
        norms = {f"self_attn.{part}_norm.weight": (sizes["head_dim"],) for part in "qk"}
        found |= layers(f"{name}.model", sizes, norms)
    for j in range(talker["num_code_groups"] - 1):
        found[f"{inner}.model.codec_embedding.{j}.weight"] = (predictor["vocab_size"], width)
        found[f"{inner}.lm_head.{j}.weight"] = (predictor["vocab_size"], predictor["hidden_size"])
    if predictor["hidden_size"] != width:
        found |= affine(f"{inner}.small_to_mtp_projection", predictor["hidden_size"], width)
    if config["tts_model_type"] == "base":
        encoder = speaker_shapes(config["speaker_encoder_config"])
        found |= {f"speaker_encoder.{name}": shape for name, shape in encoder.items()}
    return found


def speaker_shapes(config):
    width, *_, total = config["enc_channels"]
    hidden, squeezed = config["enc_attention_channels"], config["enc_se_channels"]
    found = affine("blocks.0.conv", width, 128, 5) | affine("mfa.conv", total, total, 1)
    found |= affine("asp.tdnn.conv", hidden, 3 * total, 1) | affine("asp.conv", total, hidden, 1)
    for block in ("blocks.1", "blocks.2", "blocks.3"):
        found |= affine(f"{block}.tdnn1.conv", width, width, 1)
        found |= affine(f"{block}.tdnn2.conv", width, width, 1)
        found |= affine(f"{block}.se_block.conv1", squeezed, width, 1)
        found |= affine(f"{block}.se_block.conv2", width, squeezed, 1)
        for i in range(7):
            found |= affine(f"{block}.res2net_block.blocks.{i}.conv", width // 8, width // 8, 3)
    return found | affine("fc", config["enc_dim"], 2 * total, 1)


def codec_shapes(whole):
    config = whole["decoder_config"]
    size, wide, latent = config["codebook_size"], config["codebook_dim"], config["latent_dim"]
    hidden, width = config["hidden_size"], config["decoder_dim"]
    scales = {f"{part}_layer_scale.scale": (hidden,) for part in ("self_attn", "mlp")}
    found = layers("pre_transformer", config, scales) | affine("pre_conv.conv", latent, wide, 3)
    found |= affine("pre_transformer.input_proj", hidden, latent)
    found |= affine("pre_transformer.output_proj", latent, hidden)
    for group, count in (("rvq_first", 1), ("rvq_rest", config["num_quantizers"] - 1)):
        found[f"quantizer.{group}.input_proj.weight"] = (wide // 2, wide, 1)
        found[f"quantizer.{group}.output_proj.weight"] = (wide, wide // 2, 1)
        for i in range(count):
            found[f"quantizer.{group}.vq.layers.{i}._codebook.cluster_usage"] = (size,)
            found[f"quantizer.{group}.vq.layers.{i}._codebook.embedding_sum"] = (size, wide // 2)
    for i, rate in enumerate(config["upsampling_ratios"]):
        found |= affine(f"upsample.{i}.0.conv", latent, latent, rate)
        found |= affine(f"upsample.{i}.1.dwconv.conv", latent, 1, 7)
        found |= affine(f"upsample.{i}.1.norm", latent) | {f"upsample.{i}.1.gamma": (latent,)}
        found |= affine(f"upsample.{i}.1.pwconv1", 4 * latent, latent)
        found |= affine(f"upsample.{i}.1.pwconv2", latent, 4 * latent)

    def snake(name):
        return {f"{name}.alpha": (width,), f"{name}.beta": (width,)}

    found |= affine("decoder.0.conv", width, latent, 7)
    for i, rate in enumerate(config["upsample_rates"], 1):
        block = f"decoder.{i}.block"
        found |= snake(f"{block}.0") | {f"{block}.1.conv.weight": (width, width // 2, 2 * rate)}
        width //= 2
        found[f"{block}.1.conv.bias"] = (width,)
        for unit in (f"{block}.2", f"{block}.3", f"{block}.4"):
            found |= snake(f"{unit}.act1") | affine(f"{unit}.conv1.conv", width, width, 7)
            found |= snake(f"{unit}.act2") | affine(f"{unit}.conv2.conv", width, width, 1)
    found |= snake("decoder.5") | affine("decoder.6.conv", 1, width, 7)
    return {f"decoder.{name}": shape for name, shape in found.items()}
