# Long runs: what they survive, their schedules, and watching them. The kernels are those of the tests of many ranks.
set(environment DSC=$<TARGET_FILE:dsc> OMP_NUM_THREADS=1)
foreach(name ramp kills full_disk report)
  dsc_test(NAME runs.${name} COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/${name}.sh LABELS runs ENVIRONMENT ${environment})
endforeach()
foreach(name stops skips rollback)
  set(command bash ${CMAKE_CURRENT_LIST_DIR}/${name}.sh)
  dsc_test(NAME runs.${name} COMMAND ${command} LABELS runs ENVIRONMENT ${environment})
  dsc_test(NAME runs.${name}_on_ranks COMMAND ${command} --ep 2 LABELS runs ENVIRONMENT ${environment})
  set_tests_properties(runs.${name} runs.${name}_on_ranks PROPERTIES RESOURCE_LOCK ranks_kernels)
endforeach()
# In these precisions the update also writes the weights' rounded forms.
dsc_test(NAME runs.skips.fp8 COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/skips.sh --precision fp8 LABELS runs
  ENVIRONMENT ${environment})
dsc_test(NAME runs.skips.bf16_pipeline COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/skips.sh --precision bf16 --pp 2
  --schedule dualpipe LABELS long ENVIRONMENT ${environment})
foreach(precision fp32 bf16 fp8)
  dsc_test(NAME runs.resume.${precision} COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/resume.sh ${precision}
    LABELS runs ENVIRONMENT ${environment})
endforeach()
dsc_test(NAME runs.relay COMMAND unit_fixtures ranks_relay LABELS runs long ENVIRONMENT OMP_NUM_THREADS=1)
dsc_test(NAME runs.kills_on_ranks COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/kills.sh --pp 2 --ep 2 --schedule dualpipe
  LABELS long ENVIRONMENT ${environment})
dsc_test(NAME runs.recipe_fits COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/recipe_fits.sh LABELS long
  ENVIRONMENT ${environment})
set_tests_properties(runs.ramp runs.kills runs.full_disk runs.report runs.resume.fp32
  PROPERTIES RESOURCE_LOCK ranks_kernels)

find_program(DSC_PYTHON python3)
if(DSC_PYTHON)
  dsc_test(NAME runs.tensorboard COMMAND ${DSC_PYTHON} ${CMAKE_CURRENT_LIST_DIR}/against_tensorboard.py
    $<TARGET_FILE:dsc> LABELS long ENVIRONMENT OMP_NUM_THREADS=1)
endif()
