add_library(umf_test_support STATIC
    builtin.cpp call_log.cpp calls.cpp device_like_provider.cpp handle.cpp minimal_provider.cpp
    owners.cpp pairing.cpp party.cpp pattern.cpp pool_model.cpp process.cpp recording_pool.cpp
    recording_provider.cpp servant.cpp storage.cpp system.cpp)
if(WIN32)
    target_sources(umf_test_support PRIVATE process_windows.cpp system_windows.cpp)
else()
    target_sources(umf_test_support PRIVATE posix.cpp process_posix.cpp system_posix.cpp)
endif()
# The program chooses between the shared and the static library.
target_link_libraries(umf_test_support PUBLIC umf_headers GTest::gtest Threads::Threads)
target_precompile_headers(umf_test_support REUSE_FROM umf_test_main)
if(NOT MSVC)
    # Tests spend most of their run time in its loops.
    set_source_files_properties(pattern.cpp PROPERTIES
        COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
endif()

if(NOT WIN32)
    umf_add_test(without_calls NO_RUN SOURCES without_calls.cpp LIBRARIES umf_test_support)
endif()

# Under qemu-user a test must start the emulator for its children too; Wine does that by itself.
set(emulator "")
if(NOT WIN32)
    foreach(word IN LISTS CMAKE_CROSSCOMPILING_EMULATOR)
        string(APPEND emulator "\"${word}\",")
    endforeach()
endif()
set_property(SOURCE process.cpp PROPERTY COMPILE_DEFINITIONS UMF_TEST_EMULATOR=${emulator})
