umf_add_program(example_kv_cache kv_cache.c)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT CMAKE_CROSSCOMPILING)
    set(kill_test ${UMF_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/kill_test.py
        $<TARGET_FILE:example_kv_cache>)
    umf_add_run(example_kv_cache_file TIMEOUT 300 LABELS example COMMAND ${kill_test} file)
    umf_add_run(example_kv_cache_devdax TIMEOUT 500 LABELS example guest dax
        COMMAND ${kill_test} devdax)
endif()
