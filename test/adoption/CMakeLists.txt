umf_add_test(adoption_test SOURCES adoption_test.cpp LIBRARIES umf_test_support)

find_program(UMF_VALGRIND valgrind)
if(UMF_VALGRIND AND NOT UMF_SANITIZER AND NOT CMAKE_CROSSCOMPILING
        AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set(valgrind ${UMF_VALGRIND} --quiet --error-exitcode=1 --leak-check=full
        --errors-for-leak-kinds=definite)
    umf_add_run(adoption_valgrind COMMAND ${valgrind} $<TARGET_FILE:adoption_test>)
endif()
