#!/usr/bin/env bash
# From a poor start, tune finds DeepSeek-V3 a layout that is no slower than its report's.
source "$(dirname "$0")/common.sh"

report=$(step_of models/deepseek-v3.yaml)
ok dsc tune models/deepseek-v3.yaml --schedule 1f1b --recompute full -o tuned.yaml
holds "$(step_of tuned.yaml) <= $report"
says '.fits and (.settings | .pp * .dp * .cp * .tp) == 2048'
