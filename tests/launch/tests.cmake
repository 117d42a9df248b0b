# Launchers, hosts, and the agreement of ranks. $DSC_OPEN_MPI_5 and $DSC_MPICH name folders that hold those MPIs.
include(${CMAKE_CURRENT_LIST_DIR}/../emulator/emulator.cmake)

set(here ${CMAKE_CURRENT_LIST_DIR})
set(programs DSC=$<TARGET_FILE:dsc> CC=${CMAKE_C_COMPILER} OMP_NUM_THREADS=1)
set(with_kernels)
foreach(name agreement hosts open_mpi_5 mpich slurm_variables)
  dsc_test(NAME launch.${name} COMMAND bash ${here}/${name}.sh LABELS launch ENVIRONMENT ${programs})
  list(APPEND with_kernels launch.${name})
endforeach()
dsc_emulator_test(NAME launch.targets COMMAND bash ${here}/targets.sh LABELS launch ENVIRONMENT ${programs})
dsc_test(NAME launch.sbatch COMMAND bash ${here}/sbatch.sh LABELS launch ENVIRONMENT ${programs})
dsc_test(NAME long.slurm COMMAND bash ${here}/slurm.sh LABELS launch long ENVIRONMENT ${programs})
dsc_test(NAME long.cut_link COMMAND bash ${here}/cut_link.sh LABELS launch long ENVIRONMENT ${programs})
# These share their kernels, so the first fills the cache for the others.
set_tests_properties(${with_kernels} PROPERTIES RESOURCE_LOCK launch_kernels)
