#!/usr/bin/env bash
# Ranks whose GPUs differ or do not open, and an NVRTC that is newer than the driver. All on the emulator.
source "$(dirname "$0")/common.sh"
auto=("$DSC" "${train[@]}" -o run --target auto) cuda=("$DSC" "${train[@]}" -o run --target cuda)

refused '^the ranks disagree on the target' pair "${auto[@]}" : env CUDA_VISIBLE_DEVICES= "${auto[@]}"
has err 'rank 0 on .*: cuda sm_80'
has err "rank 1 on $(hostname): cpu \(.*start the NVIDIA driver"
refused 'rank 0 on .*: cpu' pair env CUDA_VISIBLE_DEVICES= "${auto[@]}" : "${auto[@]}"
refused 'rank 1 on .*: cuda sm_90a' pair "${cuda[@]}" : env DSC_EMULATOR_CAPABILITY=9.0 "${cuda[@]}"
exits 1 pair "${cuda[@]}" : env CUDA_VISIBLE_DEVICES= "${cuda[@]}"
has err "only 1 of 2, on $(hostname)"
[ ! -e run ] || fail "a refused run made its folder"

# As tasks of srun. No --data is given, so that nothing is compiled.
as_task='export SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=$PMIX_RANK SLURM_LOCALID=$PMIX_RANK
         unset OMPI_COMM_WORLD_SIZE; exec "$@"'
task=(sh -c "$as_task" sh "$DSC" train model.yaml --target cuda)
SLURM_GPUS_PER_TASK=1 refused 'needs --data' pair "${task[@]}" : "${task[@]}"
has err '^warning: Slurm binds each task.*--gpus-per-node'
SLURM_GPUS_PER_TASK=1 SLURM_GPU_BIND=none refused 'needs --data' pair "${task[@]}" : "${task[@]}"
lacks err warning

# toolkit MAJOR: a folder with the emulated NVRTC, which claims to be of that version.
emulator=$LD_LIBRARY_PATH
toolkit() {
    mkdir -p "cuda-$1/lib64"
    cp "$emulator/libnvrtc.so.13" "cuda-$1/lib64/libemulated.so"
    echo "int nvrtcVersion(int *major, int *minor) { *major = $1; *minor = 4; return 0; }" |
        "$CC" -shared -fPIC -x c - -o "cuda-$1/lib64/libnvrtc.so.$1" -L "cuda-$1/lib64" -Wl,--no-as-needed -lemulated \
            -Wl,-rpath,"$work/cuda-$1/lib64"
}
toolkit 12
toolkit 13
mkdir driver && ln -s "$emulator/libcuda.so.1" driver

# $CUDA_HOME comes before the system's NVRTC, and one that the driver can follow comes before any that it cannot.
ok env LD_LIBRARY_PATH="$work/driver" CUDA_HOME="$work/cuda-12" "$DSC" doctor
has out '^ok +NVRTC +12\.4 \(.*/cuda-12/'
export LD_LIBRARY_PATH=$work/driver:$work/cuda-13/lib64
ok env DSC_EMULATOR_DRIVER_VERSION=12040 CUDA_HOME="$work/cuda-12" "$DSC" doctor
has out '^ok +NVRTC +12\.4 '

# A driver so old that no NVRTC on this machine can suit it.
export DSC_EMULATOR_DRIVER_VERSION=10020
exits 1 dsc doctor
has out '^FAULT +NVRTC .*13\.4 .* is newer than the driver, which runs code up to CUDA 10\.2'
exits 1 "${cuda[@]}"
has err 'is newer than the driver'
