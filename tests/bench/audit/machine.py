"""The modelled H100. Targets are stated in these constants, so changing one moves every target."""

MULTIPROCESSORS = 132
SCHEDULERS = 4  # in a multiprocessor; each issues one warp's instruction a cycle
CLOCK = 1.755e9
BANDWIDTH = 3e12
L2_BYTES = 32 << 20  # a buffer no larger than this is taken to be in L2
LAUNCH_SECONDS = 2e-6

# What a multiprocessor can hold.
MAX_BLOCKS = 32
MAX_WARPS = 64
REGISTERS = 65536
SHARED_BYTES = 228 << 10

# In cycles.
L1_LATENCY = 35
L2_LATENCY = 270
DRAM_LATENCY = 600
SHARED_LATENCY = 29
OTHER_LATENCY = 25  # of any other instruction that sets a scoreboard
OPERAND_READ_LATENCY = 10
TAKEN_BRANCH = 6
BLOCK_START_AND_END = 200
EXPOSED_WAIT = 120  # a longer stall counts as a wait for memory

# A scheduler's cycles for one warp's instruction. The load/store pipe counts wavefronts, and all schedulers share it.
PIPE_CYCLES = {"issue": 1, "int": 2, "xu": 8, "lsu": 4}
INTEGER_PIPE = {
    *("LOP3", "SHF", "ISETP", "SEL", "FSEL", "FSETP", "VIMNMX", "VIMNMX3", "VIADDMNMX", "PRMT", "LEA", "IADD3"),
    *("FMNMX", "IABS", "PLOP3", "SGXT", "F2FP", "MOV", "P2R", "R2P"),
}
SPECIAL_FUNCTION_PIPE = {"MUFU", "F2F", "I2F", "F2I", "FRND", "POPC", "FLO", "BREV"}
