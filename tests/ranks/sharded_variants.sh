#!/usr/bin/env bash
# tp and cp give one rank's result at odd degrees and with each of the model's options, and share its checkpoints.
source "$(dirname "$0")/common.sh"
sed -i 's/heads: 1,/heads: 6,/; s/width: 16/width: 18/; s/seq_len: 8/seq_len: 18/' model.yaml
awk 'BEGIN { for (i = 1; i <= 12 * 19; i++) printf "%d%s", (x = (x * 75 + 74) % 65537) % 32, i % 19 ? " " : "\n" }' >data.ids

# compare 'LAYOUT' FLAG...
compare() {
    echo "$*"
    rm -rf one many
    read -ra layout <<<"$1"
    train one "${@:2}"
    train many "${layout[@]}" "${@:2}"
    same_result many one
}

# 3 divides neither the vocabulary nor the sequences of a micro-batch.
compare '--tp 3 --cp 2 --ep 2' --micro-batch 2 --set model.tie_embeddings=true --set train.balance_scope=batch
printf '{"text": "%s"}\n' one 'two and three' four five 'six, seven, eight, nine and ten' eleven >documents.jsonl
for _ in 1 2 3 4; do cat documents.jsonl documents.jsonl >twice.jsonl && mv twice.jsonl documents.jsonl; done
data=documents.jsonl compare '--cp 3 --dp 2' --micro-batch 4 --set model.vocab=320 --set data.mask_documents=true

# Each step under another layout, from the checkpoint of the one before.
train whole
train relay --tp 3 --steps 1
ok dsc train model.yaml --data data.ids -o relay --tp 2 --cp 3 --ep 2 --steps 2
ok dsc train model.yaml --data data.ids -o relay --dp 2
same_logs relay whole 5e-5
close_tensors {relay,whole}/checkpoints/step-3/model.safetensors 1e-4

ok dsc eval whole --data data.ids --dump-tensors one.logits
ok dsc eval whole --data data.ids --dump-tensors many.logits --tp 3 --cp 2
close_tensors many.logits one.logits 1e-5
