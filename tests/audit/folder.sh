#!/usr/bin/env bash
# --format kernels: its files, its index, and what it will not overwrite.
source "$(dirname "$0")/../e2e/common.sh"
export DSC_CACHE=$work/cache

says() { [ "$(jq "$2" "$1")" = true ] || fail "not true of $1: $2"; }

cat >three.ir <<'END'
version 1
phase forward
%table = input {name = "table"} : bf16[40,128]
%ids = input {name = "ids"} : i32[4]
%rows = gather %table, %ids
%codes = quantize %rows : e4m3<1x128>[4,128]
%w = input {name = "w"} : bf16[8,128]
%y = matmul %table, %w {tb}
%out = output %y {name = "y"}
%back = cast %codes : f32[4,128]
%out2 = output %back {name = "back"}
END
printf 'version 1\nphase forward\n%%x = input {name = "x"} : f32[4,8]\n%%e = exp %%x\n%%o = output %%e {name = "y"}\n' >one.ir

ok dsc opt three.ir --passes fuse --format kernels -o new/folder
index=new/folder/kernels.json
[ ! -s out ] || fail "it wrote to stdout"
for id in $(jq '.[].id' $index); do
    for extension in cu ptx cubin; do [ -s "new/folder/$id.$extension" ] || fail "there is no $id.$extension"; done
    has "new/folder/$id.cu" "\b$(jq -r ".[] | select(.id == $id).calls[0].entry" $index)\b"
    [ "$(tr -dc '\0' <"new/folder/$id.ptx" | wc -c)" = 0 ] || fail "$id.ptx has a NUL"
done
says $index 'length > 2 and all(.launches_per_step == 1 and .phases == ["forward"] and (.scopes | type) == "array")'
says $index 'all(.[].calls[]; (.grid | length) == 3 and .grid[0] > 0 and .threads > 0 and .shared_bytes >= 0)'
says $index 'map(select(.kind != "fused") | [.kind, .flops, .bytes]) == [["matmul", 2*40*8*128, (40+8)*128*2 + 40*8*4]]'
says $index 'map(select(.writes_fp8) | .ops | index("quantize") != null) == [true]'
says $index '[.[].operands[] | select(.dtype == "i32").index_range] == [40]'
says new/folder/step.json '.arch == "sm_80" and .micro_batches == 1'

# The second time, even the PTX comes from the cache.
ok dsc opt three.ir --passes fuse --format kernels -o again
lacks err compiling
diff -r new/folder again >out || fail "the cache changed a file"

# An earlier call's kernels go, and nothing else does.
echo mine | tee again/99.cu >again/notes.txt
ok dsc opt one.ir --passes fuse --format kernels -o again
[ "$(cd again && echo *)" = '1.cu 1.cubin 1.ptx 99.cu kernels.json notes.txt step.json' ] || fail "left: $(ls again)"

sed -i '/^compile:/d' small.yaml # its target is the CPU
refused 'needs -o DIR' dsc ir small.yaml --format kernels
refused '^text.txt: it is not a folder' dsc ir small.yaml --format kernels -o text.txt
refused '^text.txt: it is not a folder' dsc ir small.yaml --format kernels -o text.txt/inside
refused 'needs --target cuda' dsc ir small.yaml --format kernels --target cpu -o unmade
refused 'takes no --after' dsc ir small.yaml --format kernels --after fuse -o unmade
refused 'the ranks go from' dsc ir small.yaml --format kernels --rank 1 -o unmade
[ ! -e unmade ] || fail "a refusal made the folder"
mkdir run && echo '{}' >run/run.json
refused 'belongs to a run' dsc ir small.yaml --format kernels -o run
mkdir own && cp one.ir own/kernels.json
refused 'this command reads it' dsc opt own/kernels.json --format kernels -o own
