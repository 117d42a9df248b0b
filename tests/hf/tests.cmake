foreach(name convert refusals variants trained)
  dsc_test(NAME hf.${name} COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/${name}.sh LABELS e2e
    ENVIRONMENT DSC=$<TARGET_FILE:dsc>)
endforeach()
set_tests_properties(hf.trained PROPERTIES RESOURCE_LOCK e2e_kernels)

# This one needs torch, transformers and accelerate, and is skipped without them.
find_program(DSC_PYTHON python3)
if(DSC_PYTHON)
  dsc_test(NAME long.transformers LABELS long
    COMMAND ${DSC_PYTHON} ${CMAKE_CURRENT_LIST_DIR}/against_transformers.py $<TARGET_FILE:dsc>)
endif()
