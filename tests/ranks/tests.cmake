# Runs on many ranks, with real processes that dsc starts itself.
function(dsc_ranks_test name)
  cmake_parse_arguments(TEST "" "" "COMMAND;ENVIRONMENT" ${ARGN})
  string(REGEX MATCH "^[a-z]+" label ${name})
  dsc_test(NAME ${name} COMMAND ${TEST_COMMAND} LABELS ${label}
           ENVIRONMENT DSC=$<TARGET_FILE:dsc> OMP_NUM_THREADS=1 ${TEST_ENVIRONMENT})
endfunction()

set(here ${CMAKE_CURRENT_LIST_DIR})
foreach(name orders refusals edges runs executable)
  dsc_ranks_test(ranks.${name} COMMAND bash ${here}/${name}.sh)
endforeach()
dsc_ranks_test(ranks.same_result COMMAND bash ${here}/same_result.sh fp32 ENVIRONMENT CASES=2)
dsc_ranks_test(ranks.everything_on COMMAND bash ${here}/same_result.sh fp8 ENVIRONMENT CASES=0)
dsc_ranks_test(ranks.fixture COMMAND unit_fixtures ranks_mtp_paper)
# These share most of their kernels, so the first fills the cache for the others.
set_tests_properties(ranks.edges ranks.runs ranks.executable ranks.same_result PROPERTIES RESOURCE_LOCK ranks_kernels)

dsc_ranks_test(long.ranks_variants COMMAND bash ${here}/variants.sh)
foreach(precision fp32 bf16 fp8)
  dsc_ranks_test(long.ranks_same_result_${precision} COMMAND bash ${here}/same_result.sh ${precision})
endforeach()
foreach(precision bf16 fp8)
  dsc_ranks_test(long.ranks_whole_blocks_${precision} COMMAND bash ${here}/whole_blocks.sh ${precision})
endforeach()
foreach(fixture basic mtp)
  dsc_ranks_test(long.ranks_${fixture} COMMAND unit_fixtures "ranks_${fixture}_*")
endforeach()
