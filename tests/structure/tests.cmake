set(objects)
foreach(target dsc_ir dsc_passes dsc_codegen dsc_runtime dsc_frontend)
  list(APPEND objects $<TARGET_OBJECTS:${target}>)
endforeach()
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/objects.txt CONTENT "$<JOIN:${objects},\n>\n")
dsc_test(NAME structure.dependencies LABELS unit
  COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/dependencies.sh ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/objects.txt)
