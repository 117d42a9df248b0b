/* The part of NCCL that dsc calls, declared here so that it builds without it. tests/cuda/nccl_declarations.c checks it
 * against nccl.h. */
#ifndef DSC_RUNTIME_COMM_NCCL_API_H
#define DSC_RUNTIME_COMM_NCCL_API_H

#include "ir/support/error.h"
#include "runtime/device/cuda_api.h"

#include <limits.h>

typedef unsigned dsc_nccl_result;
typedef struct ncclComm *dsc_nccl_comm;

typedef struct {
    char internal[128];
} dsc_nccl_id;

/* As in NCCL 2.17, the first with maxCTAs. Later versions read the size, and give newer fields their defaults. */
typedef struct {
    size_t size;
    unsigned magic, version;
    int blocking, cgaClusterSize, minCTAs, maxCTAs;
    const char *netName;
} dsc_nccl_config;

enum { DSC_NCCL_OLDEST_VERSION = 21700, DSC_NCCL_UNSET = INT_MIN };
#define DSC_NCCL_MAGIC 0xcafebeefU

/* X(name, value). Each is an enumerator, with DSC_ before NCCL's name. */
#define DSC_NCCL_CONSTANTS(X)                                                                                          \
    X(ncclSuccess, 0)                                                                                                  \
    X(ncclInvalidArgument, 4)                                                                                          \
    X(ncclSum, 0)                                                                                                      \
    X(ncclUint8, 1)                                                                                                    \
    X(ncclInt64, 4)                                                                                                    \
    X(ncclFloat32, 7)

enum { DSC_NCCL_CONSTANTS(DSC_CUDA_ENUMERATOR) };

/* X(result, name, parameters...) */
#define DSC_NCCL_FUNCTIONS(X)                                                                                          \
    X(dsc_nccl_result, ncclGetVersion, int *version)                                                                   \
    X(const char *, ncclGetErrorString, dsc_nccl_result result)                                                        \
    X(const char *, ncclGetLastError, dsc_nccl_comm comm)                                                              \
    X(dsc_nccl_result, ncclGetUniqueId, dsc_nccl_id *id)                                                               \
    X(dsc_nccl_result, ncclCommInitRankConfig, dsc_nccl_comm *comm, int members, dsc_nccl_id id, int member,           \
      dsc_nccl_config *config)                                                                                         \
    X(dsc_nccl_result, ncclCommDestroy, dsc_nccl_comm comm)                                                            \
    X(dsc_nccl_result, ncclCommAbort, dsc_nccl_comm comm)                                                              \
    X(dsc_nccl_result, ncclCommGetAsyncError, dsc_nccl_comm comm, dsc_nccl_result *result)                             \
    X(dsc_nccl_result, ncclGroupStart, void)                                                                           \
    X(dsc_nccl_result, ncclGroupEnd, void)                                                                             \
    X(dsc_nccl_result, ncclSend, const void *from, size_t count, unsigned type, int peer, dsc_nccl_comm comm,          \
      dsc_cu_stream stream)                                                                                            \
    X(dsc_nccl_result, ncclRecv, void *to, size_t count, unsigned type, int peer, dsc_nccl_comm comm,                  \
      dsc_cu_stream stream)                                                                                            \
    X(dsc_nccl_result, ncclAllReduce, const void *from, void *to, size_t count, unsigned type, unsigned operation,     \
      dsc_nccl_comm comm, dsc_cu_stream stream)                                                                        \
    X(dsc_nccl_result, ncclReduceScatter, const void *from, void *to, size_t count, unsigned type, unsigned operation, \
      dsc_nccl_comm comm, dsc_cu_stream stream)                                                                        \
    X(dsc_nccl_result, ncclAllGather, const void *from, void *to, size_t count, unsigned type, dsc_nccl_comm comm,     \
      dsc_cu_stream stream)

typedef struct {
#define DSC_NCCL_MEMBER(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
    DSC_NCCL_FUNCTIONS(DSC_NCCL_MEMBER)
    int version; /* 22809 for 2.28.9 */
} dsc_nccl;

/* The library stays loaded until the process ends. The error says how to get it. */
dsc_status dsc_nccl_load(dsc_nccl *nccl, dsc_error *err);

#endif
