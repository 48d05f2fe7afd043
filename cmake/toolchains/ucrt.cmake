# conda-forge's MinGW-w64 cross compiler, for the Universal C Runtime; see scripts/test ucrt.
include(${CMAKE_CURRENT_LIST_DIR}/mingw.cmake)
set(tools $ENV{UMF_UCRT_TOOLS}/x86_64-w64-mingw32)
set(CMAKE_C_COMPILER ${tools}-gcc)
set(CMAKE_CXX_COMPILER ${tools}-g++)
set(CMAKE_RC_COMPILER ${tools}-windres)
set(CMAKE_FIND_ROOT_PATH $ENV{UMF_UCRT_TOOLS}/../x86_64-w64-mingw32)
