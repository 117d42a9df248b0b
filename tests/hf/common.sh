# shellcheck shell=bash
source "$(dirname "${BASH_SOURCE[0]}")/../e2e/common.sh"

# A line for each tensor of a folder, by name: "name dtype shape".
tensors() {
    cat "$1"/model*.safetensors | grep -a -o '"[a-z_.0-9]*":{"dtype":"[A-Z0-9_]*","shape":\[[0-9,]*\]' |
        sed 's/"\(.*\)":{"dtype":"\(.*\)","shape":/\1 \2 /' | sort
}

same_tensors() { [ -n "$(tensors "$1")" ] && [ "$(tensors "$1")" = "$(tensors "$2")" ] || fail "$1 and $2 list differently"; }
model_of() { dsc spec "$1" | sed -n '/^model:/,/^train:/p'; }
