umf_add_test(sharing_test LIBRARIES umf_test_support TIMEOUT 240 SOURCES
    channel_test.cpp hand_over_test.cpp name_test.cpp sharing_posix_test.cpp)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    umf_add_run(sharing_without_pidfd TIMEOUT 240 COMMAND
        without_calls pidfd $<TARGET_FILE:sharing_test>)
endif()
