# Saving to a model of NFS, in which each rank is a host. A sanitizer or a fortified call would go around the model.
add_library(nfs_client MODULE ${CMAKE_CURRENT_LIST_DIR}/client.c)
add_executable(nfs_naive_writer ${CMAKE_CURRENT_LIST_DIR}/naive_writer.c)
target_link_libraries(nfs_client PRIVATE ${CMAKE_DL_LIBS})
foreach(target nfs_client nfs_naive_writer)
  target_compile_options(${target} PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endforeach()
foreach(name model checkpoints shards)
  dsc_test(NAME nfs.${name} COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/${name}.sh LABELS nfs
    ENVIRONMENT DSC=$<TARGET_FILE:dsc> OMP_NUM_THREADS=1 NFS_CLIENT=$<TARGET_FILE:nfs_client>
    NAIVE_WRITER=$<TARGET_FILE:nfs_naive_writer> MESH=$<TARGET_FILE:comm_mesh>)
endforeach()
dsc_test(NAME long.nfs_first_release COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/first_release.sh LABELS nfs long
  ENVIRONMENT DSC=$<TARGET_FILE:dsc> OMP_NUM_THREADS=1 NFS_CLIENT=$<TARGET_FILE:nfs_client>)
