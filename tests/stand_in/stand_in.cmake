# Builds the stand-in libcuda.so.1, libnvrtc.so.13 and libnccl.so.2. A test program runs on them with
#   dsc_stand_in_test(NAME name COMMAND target ... [LABELS ...] [ENVIRONMENT ...])
# Any suite may include this file.
include_guard(GLOBAL)

find_program(DSC_STAND_IN_CXX g++)
if(NOT DSC_STAND_IN_CXX OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(STATUS "The CUDA stand-in needs g++ on x86-64, so its tests will be skipped")
  function(dsc_stand_in_test)
    cmake_parse_arguments(TEST "" "NAME" "" ${ARGN})
    dsc_test(NAME ${TEST_NAME} COMMAND sh -c "exit 77" LABELS stand_in)
  endfunction()
  return()
endif()

set(DSC_STAND_IN_FOLDER ${PROJECT_BINARY_DIR}/tests/stand_in)

function(dsc_stand_in_library name version)
  add_library(stand_in_${name} MODULE ${ARGN})
  set_target_properties(stand_in_${name} PROPERTIES
    OUTPUT_NAME ${name} SUFFIX .so.${version} LIBRARY_OUTPUT_DIRECTORY ${DSC_STAND_IN_FOLDER} C_VISIBILITY_PRESET hidden)
  # ASan cannot follow a change of stack that it is not told of, so no code that runs on a fiber is instrumented.
  target_compile_options(stand_in_${name} PRIVATE -O2 -fno-sanitize=all)
endfunction()

function(dsc_stand_in_libraries)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(support ${PROJECT_SOURCE_DIR}/ir/support)
  dsc_stand_in_library(cuda 1
    ${here}/context.c ${here}/events.c ${here}/fibers.c ${here}/graphs.c ${here}/memory.c ${here}/modules.c
    ${here}/pinned.c ${here}/tensor_maps.c ${support}/error.c)
  dsc_stand_in_library(nvrtc 13
    ${here}/nvrtc.c ${support}/arena.c ${support}/error.c ${support}/file.c ${support}/hash.c
    ${support}/process.c ${support}/text.c)
  dsc_stand_in_library(nccl 2 ${here}/nccl.c)
  target_link_libraries(stand_in_nccl PRIVATE MPI::MPI_C ${CMAKE_DL_LIBS})
  # The Hopper instructions, which are linked into each kernel that has them.
  file(GLOB emulation CONFIGURE_DEPENDS ${here}/../hopper/emulation/*.c)
  add_library(stand_in_emulation STATIC ${emulation})
  target_compile_options(stand_in_emulation PRIVATE
    -O3 -march=native -ffp-contract=fast -fPIC -fvisibility=hidden -fno-strict-aliasing -fno-sanitize=all)
  add_dependencies(stand_in_nvrtc stand_in_emulation)
  target_compile_definitions(stand_in_nvrtc PRIVATE STAND_IN_EMULATION="$<TARGET_FILE:stand_in_emulation>"
    STAND_IN_CXX="${DSC_STAND_IN_CXX}" DSC_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # The kernel cache knows a compiler by its library's date, so the library is linked again when a header changes.
  file(GLOB headers CONFIGURE_DEPENDS ${here}/*.cuh ${here}/machine.h ${here}/../hopper/*.cuh)
  set_target_properties(stand_in_nvrtc PROPERTIES LINK_DEPENDS "${headers};$<TARGET_FILE:stand_in_emulation>")
endfunction()
dsc_stand_in_libraries()

function(dsc_stand_in_test)
  cmake_parse_arguments(TEST "" "NAME" "COMMAND;LABELS;ENVIRONMENT" ${ARGN})
  list(GET TEST_COMMAND 0 program)
  if(TARGET ${program})
    add_dependencies(${program} stand_in_cuda stand_in_nvrtc)
  endif()
  dsc_test(NAME ${TEST_NAME} COMMAND ${TEST_COMMAND} LABELS stand_in ${TEST_LABELS}
           ENVIRONMENT LD_LIBRARY_PATH=${DSC_STAND_IN_FOLDER} CUDA_VISIBLE_DEVICES=0 ${TEST_ENVIRONMENT})
endfunction()
