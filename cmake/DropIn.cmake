# rackgauge_drop_in_links(FOLDER PROGRAM)
#
# Gives PROGRAM the names of the tools that it stands in for. They have a folder of their own, so that they replace no
# installed perftest, and can be put in front of PATH.
function(rackgauge_drop_in_links folder program)
  file(MAKE_DIRECTORY ${folder})
  foreach(name ub_bench urma_perftest ib_write_bw ib_read_bw ib_send_bw ib_atomic_bw
               ib_write_lat ib_read_lat ib_send_lat ib_atomic_lat)
    file(CREATE_LINK ${program} ${folder}/${name} SYMBOLIC)
  endforeach()
endfunction()
