set(environment DSC=$<TARGET_FILE:dsc>)
foreach(name tokenize runs ranks corpora parquet recorded flat_memory)
  dsc_test(NAME data.${name} COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/${name}.sh LABELS e2e ENVIRONMENT ${environment})
endforeach()
set_tests_properties(data.runs PROPERTIES RESOURCE_LOCK e2e_kernels)
set_tests_properties(data.ranks PROPERTIES RESOURCE_LOCK ranks_kernels LABELS "e2e;long")
set_tests_properties(data.flat_memory PROPERTIES LABELS "e2e;long")

# This one needs tokenizers and huggingface_hub, downloads GPT-2's tokenizer, and is skipped without them.
find_program(DSC_PYTHON python3)
if(DSC_PYTHON)
  dsc_test(NAME long.tokenizers LABELS long
    COMMAND ${DSC_PYTHON} ${CMAKE_CURRENT_LIST_DIR}/against_tokenizers.py $<TARGET_FILE:dsc>)
endif()
