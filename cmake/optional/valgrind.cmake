# With valgrind's headers, its memcheck sees the blocks of pools. Nothing is linked.
if(WIN32 OR CMAKE_CROSSCOMPILING)
    return()
endif()
find_path(UMF_VALGRIND_HEADERS valgrind/memcheck.h DOC "The folder that holds valgrind/memcheck.h")
if(UMF_VALGRIND_HEADERS)
    set_property(SOURCE utils/posix/memory_checker.cpp APPEND PROPERTY
        COMPILE_DEFINITIONS UMF_WITH_VALGRIND)
    set_property(SOURCE utils/posix/memory_checker.cpp APPEND PROPERTY
        COMPILE_OPTIONS -idirafter ${UMF_VALGRIND_HEADERS})
endif()
