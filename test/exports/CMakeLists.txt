if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_READELF)
    umf_add_run(exports_test COMMAND ${Python3_EXECUTABLE}
        ${CMAKE_CURRENT_SOURCE_DIR}/exports_test.py ${CMAKE_READELF} $<TARGET_FILE:umf>)
endif()
