umf_add_test(ipc_suite_test LIBRARIES umf_ipc_suite umf_test_support TIMEOUT 300 SOURCES
    pairings_test.cpp)

umf_add_test(ipc_test LIBRARIES umf_test_support SOURCES
    caches_test.cpp custom_pool_test.cpp daemon_posix_test.cpp fork_posix_test.cpp
    handle_test.cpp runs_posix_test.cpp)

umf_add_test(ipc_cycles NO_RUN LIBRARIES umf_test_support SOURCES cycles_posix_test.cpp)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    return()
endif()

umf_add_run(ipc_suite_without_pidfd TIMEOUT 300 COMMAND
    without_calls pidfd $<TARGET_FILE:ipc_suite_test>)

umf_add_pair(ipc_pair_cycles TIMEOUT 400
    PRODUCER ipc_cycles --gtest_filter=Cycles.Producer
    CONSUMER ipc_cycles --gtest_filter=Cycles.Consumer)

# The producer runs one suite of scenarios, and the consumer lends it processes.
umf_add_test(ipc_pairs NO_RUN LIBRARIES umf_test_support SOURCES
    pairs/host.cpp pairs/lifetime_test.cpp pairs/main.cpp pairs/pair.cpp pairs/routes_test.cpp
    pairs/trouble_test.cpp pairs/worker.cpp)

function(add_scenarios name suite)
    umf_add_pair(ipc_pair_${name} ${ARGN} TIMEOUT 400
        PRODUCER ipc_pairs --gtest_filter=*${suite}.*
        CONSUMER ipc_pairs host)
endfunction()

set(isolated ISOLATED ENVIRONMENT UMF_TEST_ISOLATED=1)
add_scenarios(routes Routes LABELS guest)
add_scenarios(pidfd Pidfd)
add_scenarios(yama Yama LABELS guest dax)
add_scenarios(lifetime Each/Lifetime LABELS guest)
add_scenarios(storage_lifetime Storage/Lifetime LABELS guest dax)
add_scenarios(fork Forks)
add_scenarios(crowd Crowd)
add_scenarios(stuck_peer StuckPeer)
add_scenarios(descriptor_shortage Shortage)
add_scenarios(other_user OtherUser LABELS guest root)
add_scenarios(namespaces Namespaces ${isolated})
add_scenarios(successor Successor ${isolated})
add_scenarios(junk Junk ${isolated})
