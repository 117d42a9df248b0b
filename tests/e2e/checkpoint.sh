#!/usr/bin/env bash
# Token ids, checkpoint folders and tensor dumps.
source "$(dirname "$0")/common.sh"

for i in 1 2 3 4 5 6 7 8; do seq -s ' ' "$i" $((i + 16)); done >batch.txt
ids=(--data batch.txt --data-format ids --target cpu)
ok dsc train small.yaml "${ids[@]}" --steps 3 -o run --dump-tensors gradients
has gradients '"grad\.lm_head\.weight"'
ok dsc train small.yaml "${ids[@]}" --steps 3 --save-every 1 --no-checkpoint -o unsaved
same_losses unsaved run
[ -z "$(find unsaved -name '*.safetensors')" ] || fail "--no-checkpoint saved weights"

# No output takes the place of a file that a run keeps, or is about to write.
for file in run/checkpoints/step-3/{model,optimizer}.safetensors run/checkpoints/step-3/manifest.json run/run.json; do
    refused 'belongs to a run' dsc eval run "${ids[@]}" --dump-tensors "$file"
done
refused 'belongs to a run' dsc train small.yaml "${ids[@]}" --steps 1 -o new --trace new/metrics.jsonl
ok dsc train small.yaml "${ids[@]}" --steps 1 -o new --dump-tensors new/gradients.safetensors

# Nothing ties these weights to bytes.
refused 'cannot be read as byte tokens' dsc eval run --data text.txt
refused 'cannot be read as byte tokens' dsc train small.yaml --init-from run --data text.txt -o tuned
refused 'cannot be read as byte tokens' dsc train small.yaml --data text.txt --steps 4 --resume -o run
ok dsc eval run --data text.txt --target cpu --tokenizer bytes
has out 'bits'

mkdir model
cp run/checkpoints/*/model.safetensors model
cat >model/config.json <<'END'
{"model_type": "deepseek_v3", "vocab_size": 256, "hidden_size": 32, "num_hidden_layers": 1, "first_k_dense_replace": 0,
 "num_attention_heads": 2, "q_lora_rank": null, "kv_lora_rank": 16, "qk_nope_head_dim": 8, "qk_rope_head_dim": 8,
 "v_head_dim": 16, "moe_intermediate_size": 32, "n_routed_experts": 4, "num_experts_per_tok": 2, "n_shared_experts": 0,
 "n_group": 2, "topk_group": 1}
END
shape=(--seq-len 16 --micro-batch 4 --target cpu)
ok dsc eval run "${ids[@]}" --dump-tensors from_run
has from_run '"logits"'
ok dsc eval model "${ids[@]}" "${shape[@]}" --dump-tensors from_folder
same from_run from_folder
refused 'will not write it' dsc eval model "${ids[@]}" "${shape[@]}" --dump-tensors model/model.safetensors

# Transformers saves no MTP module, whatever its config says.
sed -i 's/"topk_group": 1/&, "num_nextn_predict_layers": 1/' model/config.json
ok dsc eval model "${ids[@]}" "${shape[@]}" --dump-tensors from_folder
has err 'num_nextn_predict_layers is 1, but the weights hold no MTP module'
same from_run from_folder
ok dsc train model/config.json --init-from model "${ids[@]}" "${shape[@]}" --steps 1 -o without_mtp
holds "$(field without_mtp/metrics.jsonl mtp_loss) == 0"
refused "layers.1.enorm.weight' is missing" dsc train model "${ids[@]}" "${shape[@]}" --set model.mtp.depth=1 -o with_mtp

ok dsc eval run "${ids[@]}"
lacks err 'no place'
ok dsc eval run "${ids[@]}" --set model.tie_embeddings=true
has err "no place for 1 of the tensors, such as 'lm_head.weight'"

ok dsc compile model "${shape[@]}" --no-generate -o program
has err 'holds the weights'
rm -r model
ok ./program eval --data batch.txt --data-format ids --dump-tensors from_program
same from_run from_program
refused 'cannot be read as byte tokens' ./program eval --data text.txt
