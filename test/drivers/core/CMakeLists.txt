# Linked into each test driver, which then has books and memory of its own.
add_library(test_driver_core OBJECT object_ledger.cpp memory.cpp
                                    $<IF:$<BOOL:${WIN32}>,os_windows.cpp,os_posix.cpp>)
set_target_properties(test_driver_core PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                  CXX_VISIBILITY_PRESET hidden)
target_include_directories(test_driver_core PUBLIC ..)
