set(check bash ${CMAKE_CURRENT_LIST_DIR}/check.sh)
dsc_test(NAME released.cpu COMMAND ${check} cpu LABELS e2e ENVIRONMENT DSC=$<TARGET_FILE:dsc>)
dsc_emulator_test(NAME released.cuda COMMAND ${check} cuda LABELS long ENVIRONMENT DSC=$<TARGET_FILE:dsc>)
