#!/usr/bin/env bash
# A run leaves as a Hugging Face folder and comes back.
source "$(dirname "$0")/common.sh"

# The bytes of a tensor, in hex.
bytes_of() {
    local start end
    read -r start end < <(grep -a -o "$2\":{[^}]*}" "$1" | sed 's/.*offsets":\[\([0-9]*\),\([0-9]*\).*/\1 \2/')
    od -An -v -tx4 -j $((8 + $(od -An -td8 -N8 "$1") + start)) -N $((end - start)) "$1"
}

ok dsc train small.yaml --data text.txt --steps 7 --bias-speed 0.0123 --average-decay 0.5 -o run
saved=$(bytes_of run/checkpoints/step-7/model.safetensors e_score_correction_bias)
[[ ! $saved =~ ^( ....0000)*$ ]] || fail "BF16 would hold these biases too: $saved"
for precision in bf16 fp8 fp32; do
    ok dsc export run --precision $precision -o $precision
    ok dsc import $precision -o $precision.dsc
    for folder in $precision $precision.dsc; do
        [ "$(bytes_of "$folder/model.safetensors" e_score_correction_bias)" = "$saved" ] || fail "$folder has other biases"
    done
done
ok dsc diff fp32.dsc run --tolerance 0
ok dsc eval run --data text.txt --json
wanted=$(field out loss)
ok dsc eval fp32.dsc --data text.txt --seq-len 16 --micro-batch 4 --target cpu --json # through the exported tokenizer
[ "$(field out loss)" = "$wanted" ] || fail "the loss was $wanted"
ok dsc export run --average --precision fp32 -o average
ok dsc diff average run/checkpoints/step-7/average.safetensors --tolerance 0
exits 1 dsc diff average run --tolerance 0
refused 'run: it holds' dsc export run -o run
for inside in checkpoints checkpoints/step-9/; do refused 'belongs to a run' dsc export run -o run/$inside; done

# What came with a released model outlasts its folder, and a resumed run.
mv fp32 released
echo '{{ messages }}' >released/chat_template.jinja
echo '{"model_max_length": 77}' >released/tokenizer_config.json
sed -i 's/"bos_token_id": null/"bos_token_id": 5/' released/config.json
tune=(dsc train small.yaml --data text.txt --init-from released -o tuned)
ok "${tune[@]}" --steps 1
mv released gone
ok "${tune[@]}" --steps 2
ok dsc export tuned -o served
for file in chat_template.jinja tokenizer_config.json tokenizer.json; do same "gone/$file" "served/$file"; done
has served/config.json '"bos_token_id": 5'
