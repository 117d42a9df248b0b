include(${CMAKE_CURRENT_LIST_DIR}/../stand_in/stand_in.cmake)
set(here ${CMAKE_CURRENT_LIST_DIR})

file(GLOB sources CONFIGURE_DEPENDS ${here}/kernels/*.c)
add_executable(check_kernels ${sources})
target_link_libraries(check_kernels PRIVATE dsc_frontend)
