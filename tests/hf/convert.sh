#!/usr/bin/env bash
# Import and export keep a released checkpoint's model, layout and values.
source "$(dirname "$0")/common.sh"

for pair in mtp:fp32 yarn:fp32 no_q_lora:bf16 fp8_checkpoint:fp8 softmax:fp32 rope_halves:fp32; do
    name=${pair%:*}
    ok dsc import "fixtures/$name" -o "$name.dsc"
    ok dsc export "$name.dsc" --precision "${pair#*:}" --shard-size 100kB -o "$name"
    [ ! -s out ] || fail "export wrote to stdout"
    same_tensors "$name" "fixtures/$name"
    ok dsc diff "$name" "fixtures/$name" --tolerance 0
    [ "$(model_of "$name")" = "$(model_of "fixtures/$name")" ] || fail "$name is another model"
done
has fp8_checkpoint/config.json '"quant_method": "fp8"'
has no_q_lora/config.json '"max_position_embeddings": 256,'
has no_q_lora/config.json '"eos_token_id": 1,'
has mtp/model.safetensors.index.json "\"total_size\": $(tensors mtp | tr '[],' '  *' | awk '{ print 4 "*" $3 }' |
    paste -s -d+ | xargs -I{} bash -c 'echo $(({}))')$"

# FP8 is for linear layers, an MTP module has its copies, and a router's bias is never rounded.
ok dsc export fixtures/mtp --precision fp8 -o fp8
tensors fp8 >listed
for line in 'experts.15.down_proj.weight F8_E4M3' '3.self_attn.o_proj.weight_scale_inv F32' '3.eh_proj.weight BF16' \
    'gate.weight BF16' 'lm_head.weight BF16' '3.shared_head.head.weight BF16' 'e_score_correction_bias F32'; do
    has listed "$line"
done
ok dsc diff fp8 fixtures/mtp --tolerance 0.04
ok dsc import fixtures/fp8_checkpoint --precision fp32 -o wide
ok dsc diff wide fixtures/fp8_checkpoint --tolerance 0

# The tokenizer's files go in and out again. Files as Windows saves them change nothing.
mkdir saved && cp fixtures/no_q_lora/model-* saved/
for file in config.json model.safetensors.index.json; do
    { printf '\357\273\277' && sed 's/$/\r/' "fixtures/no_q_lora/$file" | head -c -2; } >"saved/$file"
done
for file in tokenizer.json tokenizer_config.json chat_template.jinja notes.txt; do echo "{\"$file\": 1}" >"saved/$file"; done
ok dsc import saved -o saved.dsc
same saved.dsc/spec.yaml no_q_lora.dsc/spec.yaml
same saved.dsc/model.safetensors no_q_lora.dsc/model.safetensors
mkdir served && echo card >served/README.md
ok dsc export saved.dsc -o served
[ "$(ls served | xargs)" = "README.md chat_template.jinja config.json model.safetensors tokenizer.json tokenizer_config.json" ] ||
    fail "served holds $(ls served)"
same served/tokenizer.json saved/tokenizer.json
same served/config.json no_q_lora/config.json
ok dsc export fixtures/basic --tokenizer saved -o given
same given/chat_template.jinja saved/chat_template.jinja

# A tokenizer alone gets the settings that transformers needs, and the config gets the token that ends a document.
mkdir alone
echo '{"added_tokens": [{"id": 2, "content": "<|endoftext|>", "special": true}], "pre_tokenizer": {"type": "ByteLevel"},
    "model": {"type": "BPE", "vocab": {"a": 0, "b": 1}, "merges": []}}' >alone/tokenizer.json
ok dsc export fixtures/basic --tokenizer alone -o ended
has ended/config.json '"eos_token_id": 2,'
has ended/tokenizer_config.json '"eos_token": "<.endoftext.>"'
