# plan and tune, through the commands. Only `runs` compiles kernels.
set(here ${CMAKE_CURRENT_LIST_DIR})
foreach(name costs kernels fallbacks summary reserved hiding splits clusters own_order recompute tune slow_path page runs serving)
  dsc_test(NAME plan.${name} COMMAND bash ${here}/${name}.sh LABELS plan ENVIRONMENT DSC=$<TARGET_FILE:dsc>)
endforeach()
foreach(name deepseek deepseek_lora deepseek_tune long_context exhaustive serving_loads deepseek_serving)
  dsc_test(NAME long.plan_${name} COMMAND bash ${here}/${name}.sh LABELS long ENVIRONMENT DSC=$<TARGET_FILE:dsc>)
endforeach()
set_tests_properties(plan.runs PROPERTIES RESOURCE_LOCK ranks_kernels)
