include(${CMAKE_CURRENT_LIST_DIR}/../emulator/emulator.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/programs.cmake)
set(here ${CMAKE_CURRENT_LIST_DIR})

file(GLOB sources CONFIGURE_DEPENDS ${here}/kernels/*.c)
add_executable(check_kernels ${sources})
add_executable(check_cluster ${here}/cluster.c)
target_link_libraries(check_kernels PRIVATE dsc_frontend)
target_link_libraries(check_cluster PRIVATE dsc_frontend)
cmake_language(DEFER CALL dsc_gpu_check_programs)

set(on_hopper ENVIRONMENT DSC=$<TARGET_FILE:dsc> DSC_EMULATOR_CAPABILITY=9.0)
dsc_emulator_test(NAME gpu_check.kernels COMMAND bash ${here}/kernels.sh $<TARGET_FILE:check_kernels> ${on_hopper})
# Sanitized programs would not fit the folder.
if(NOT DSC_SANITIZE)
  dsc_emulator_test(NAME gpu_check.folder COMMAND bash ${here}/folder.sh ${PROJECT_BINARY_DIR} ${on_hopper})
  dsc_emulator_test(NAME long.gpu_check COMMAND bash ${here}/whole.sh ${PROJECT_BINARY_DIR} LABELS long ${on_hopper})
endif()
