"""Tiny models of the published classes, with their real processors, and tones for them to learn."""

import base64
import json

import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from hintt.models.speech_llm import Prompt
from tests.helpers import RATE, built, save

CHAT = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% for part in message.content %}"
    "{% if part.type == 'audio' %}AUDIO{% else %}{{ part.text or part.keywords | join(',') }}"
    "{% endif %}{% endfor %}<|im_end|>\n{% endfor %}"
)
QWEN_AUDIO = "<|audio_start|>", "<|audio_pad|>", "<|audio_end|>"
VIBEVOICE_AUDIO = "<|object_ref_start|>", "<|box_start|>", "<|object_ref_end|>"
MERGES = [('"', "}"), ('"}', ","), ("]", "["), ('"', ":"), (",", '"'), ("0", "0")]


def byte_tokenizer(audio):
    """A few merges span two segments, as some of the real vocabulary's do."""
    symbols = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, MERGES)]
    core = Tokenizer(models.BPE({symbol: i for i, symbol in enumerate(symbols)}, MERGES))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>", *audio])
    core.add_tokens(["<asr_text>"])
    names = "audio_bos_token", "audio_token", "audio_eos_token"
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        pad_token="<|endoftext|>",
        extra_special_tokens=dict(zip(names, audio, strict=True)),
    )


def text_config(kind, vocabulary):
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "head_dim": 16}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    return {"model_type": kind, "vocab_size": vocabulary, **sizes, **heads}


def keep(folder, build, config, processor):
    torch.manual_seed(0)
    build(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def qwen(folder):
    tokenizer = byte_tokenizer(QWEN_AUDIO)
    audio = {"d_model": 32, "encoder_layers": 1, "encoder_attention_heads": 2}
    audio |= {"encoder_ffn_dim": 64, "downsample_hidden_size": 8, "output_dim": 64}
    config = transformers.Qwen3ASRConfig(
        audio_config={"model_type": "qwen3_asr_encoder", "initializer_range": 0.2, **audio},
        text_config=text_config("qwen3", len(tokenizer)) | {"tie_word_embeddings": True},
        audio_token_id=tokenizer.audio_token_id,
        eos_token_id=tokenizer.convert_tokens_to_ids(["<|im_end|>", "<|endoftext|>"]),
        pad_token_id=tokenizer.pad_token_id,
    )
    processor = transformers.Qwen3ASRProcessor(transformers.Qwen3ASRFeatureExtractor(), tokenizer)
    return keep(folder, transformers.Qwen3ASRForConditionalGeneration, config, processor)


def to_older_layout(folder):
    """As Qwen's own recipe saves it."""
    config = json.loads((folder / "config.json").read_text())
    rope = config["text_config"].pop("rope_parameters")
    config["text_config"] |= {"rope_theta": rope["rope_theta"], "model_type": "qwen3"}
    config["text_config"]["rope_scaling"] = {"mrope_section": [4, 2, 2], "rope_type": "default"}
    config["audio_config"]["model_type"] = "qwen3_asr_audio_encoder"
    outer = {"model_type": "qwen3_asr", "thinker_config": config}
    (folder / "config.json").write_text(json.dumps(outer))
    tensors = {
        name.replace("model.language_model", "thinker.model")
        .replace("model.multi_modal_projector.linear_", "thinker.audio_tower.proj")
        .replace("model.audio_tower", "thinker.audio_tower"): tensor
        for name, tensor in load_file(folder / "model.safetensors").items()
    }
    tensors["thinker.lm_head.weight"] = tensors["thinker.model.embed_tokens.weight"].clone()
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    (folder / "processor_config.json").unlink(missing_ok=True)
    transformers.WhisperFeatureExtractor(128).save_pretrained(folder)
    return folder


def vibevoice(folder):
    tokenizer = byte_tokenizer(VIBEVOICE_AUDIO)
    encoder = {"model_type": "vibevoice_acoustic_tokenizer_encoder", "hidden_size": 8}
    encoder |= {"num_filters": 2, "depths": [1] * 7, "ffn_expansion": 1, "initializer_range": 0.2}
    config = transformers.VibeVoiceAsrConfig(
        acoustic_tokenizer_encoder_config=dict(encoder),
        semantic_tokenizer_encoder_config=dict(encoder),
        text_config=text_config("qwen2", len(tokenizer)),
        audio_token_id=tokenizer.audio_token_id,
    )
    template = CHAT.replace("AUDIO", "".join(VIBEVOICE_AUDIO) + "<|AUDIO_DURATION|>")
    extractor = transformers.VibeVoiceAcousticTokenizerFeatureExtractor()
    processor = transformers.VibeVoiceAsrProcessor(extractor, tokenizer, template)
    return keep(folder, transformers.VibeVoiceAsrForConditionalGeneration, config, processor)


def whisper_style_encoder(**more):
    sizes = {"hidden_size": 16, "intermediate_size": 64, "num_hidden_layers": 1}
    return {"num_attention_heads": 1, "initializer_range": 0.1, **sizes, **more}


def moss(folder):
    tokenizer = byte_tokenizer(QWEN_AUDIO)
    config = transformers.MossTranscribeDiarizeConfig(
        audio_config=whisper_style_encoder(),
        text_config=text_config("qwen3", len(tokenizer)),
        audio_token_id=tokenizer.audio_token_id,
    )
    template = CHAT.replace("AUDIO", "".join(QWEN_AUDIO)) + "<|im_start|>assistant\n"
    extractor = transformers.MossTranscribeDiarizeFeatureExtractor()
    processor = transformers.MossTranscribeDiarizeProcessor(extractor, tokenizer, template)
    build = transformers.MossTranscribeDiarizeForConditionalGeneration
    return keep(folder, build, config, processor)


def voxtral(folder):
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    special = {each["rank"]: each["token_str"] for each in Tekkenizer.DEPRECATED_SPECIAL_TOKENS}
    special |= {24: "[AUDIO]", 25: "[BEGIN_AUDIO]", 34: "[TRANSCRIBE]"}
    sizes = {"num_vocab_tokens": 256, "default_vocab_size": 296, "default_num_special_tokens": 40}
    encoding = {"num_mel_bins": 128, "hop_length": 160, "window_size": 400}
    tekken = {
        "config": {"pattern": r"\S+|\s+", "version": "v7", **sizes},
        "vocab": [
            {"rank": i, "token_bytes": base64.b64encode(bytes([i])).decode(), "token_str": None}
            for i in range(256)
        ],
        "special_tokens": [
            {"rank": i, "token_str": special.get(i, f"<SPECIAL_{i}>"), "is_control": True}
            for i in range(40)
        ],
        "audio": {"sampling_rate": RATE, "frame_rate": 12.5, "chunk_length_s": 30}
        | {"audio_encoding_config": encoding},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tekken.json").write_text(json.dumps(tekken))
    config = transformers.VoxtralConfig(
        audio_config=whisper_style_encoder(model_type="voxtral_encoder"),
        text_config=text_config("llama", 296),
        audio_token_id=24,
    )
    extractor = transformers.WhisperFeatureExtractor(128)
    return keep(folder, transformers.VoxtralForConditionalGeneration, config, extractor)


def teach_to_obey(folder, answers):
    """Train a Voxtral's decoder to give one of two answers, for two opposite sounds."""
    model = built("asr", asr=f"dixtral:{folder}")
    network = transformers.VoxtralForConditionalGeneration.from_pretrained(folder)
    weights = [*network.model.language_model.parameters(), *network.lm_head.parameters()]
    optimizer = torch.optim.AdamW(weights, 3e-3)
    voice = torch.randn(16)
    for step in range(160):
        question = list(answers)[step // 2 % 2]
        answer = [*model.tokens(answers[question][step % 2]), *model.stop_tokens]
        tokens = model.prompt({"masks": [0]}, "en", question).tokens
        states = torch.randn(375, 4, 16) / 2 + voice * (-1) ** step
        heard = network.model.multi_modal_projector(states.flatten(1))
        (inputs,) = model.embed(network, [Prompt([*tokens, *answer], {})], heard)
        labels = torch.tensor([[-100] * len(tokens) + answer])
        optimizer.zero_grad()
        network(inputs_embeds=inputs[None], labels=labels).loss.backward()
        optimizer.step()
    network.save_pretrained(folder)


def tone(hertz, seconds=1.0):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(int(seconds * RATE)) / RATE, dtype="float32")


TONES = {"a": (250, "low"), "b": (3000, "high")}


def tone_corpus(folder, splits=("train", "dev")):
    for split in splits:
        for name, (hertz, word) in TONES.items():
            audio = save(folder / split / "German" / f"{name}.wav", tone(hertz))
            audio.with_suffix(".txt").write_text(f"0\t1\tO1\t{word}\n")
    return folder
